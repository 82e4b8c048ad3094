/* Reading a repository's objects. git is started in an empty repository of keymoat's, in `scratch`,
 * and sees nothing of the real one but its folder of objects. */
#pragma once

#include "base/slice.h"
#include "project/file_list.h"

/* Make such a one at `folder`, with ids of the same size as those of `repository`. */
MUST_USE bool git_make_empty_repository(const char *folder, const char *repository);

/* Add to `committed` each of `paths` whose very content is in the last commit of its repository.
 * A workload can write refs and objects, but not a content that it has never seen. */
void git_list_committed(const struct strings *paths, const char *scratch,
                        struct strings *committed);

/* Whether any of `ids`, one on each line, is not in the repository. */
bool git_lacks_objects(const char *repository, struct slice ids, const char *scratch);

/* Write in `scratch`/unpushed a pack of all that the refs among `files` reach and no remote has,
 * and list its files. */
struct file_list git_pack_unpushed(const char *git_folder, const char *repository,
                                   const struct file_list *files, const char *scratch);
