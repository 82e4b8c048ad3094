/* Finding a repository's folders, by pointers that the workload may have written. Each result is a
 * real path, for free(); or NULL. */
#pragma once

#include "base/mem.h"
#include "base/slice.h"

/* `path` from `folder`, and where `folder`/.git says that it leads. These two are not resolved. */
MUST_USE char *git_join(const char *folder, struct slice path);
MUST_USE char *git_folder_as_named(const char *folder);

/* Where `path` leads from `folder`. */
MUST_USE char *git_resolve(const char *folder, struct slice path);

/* Where the path that follows `prefix` in the file `folder`/`name` leads. */
MUST_USE char *git_follow_pointer(const char *folder, const char *name, struct slice prefix);

/* Where `folder`/.git leads. */
MUST_USE char *git_folder_of(const char *folder);

/* The working folder that a git folder says it has, as a submodule's does. */
MUST_USE char *git_worktree_of(const char *git_folder);
bool git_folder_is_bare(const char *git_folder);

/* The folder with the objects and refs of a linked worktree or a submodule at `top`, provided that
 * `git_folder` names `top` in turn. */
MUST_USE char *git_repository_of(const char *top, const char *git_folder);

/* Add the git folders of a repository's linked worktrees. */
void git_list_worktree_records(const char *repository, struct strings *folders);
