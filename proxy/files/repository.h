/* The git folders of writable grants. What git obeys in them is held (project/held_files.h); this
 * is the rest of their protection. */
#pragma once

#include "files/view_builder.h"
#include "policy/fs.h"
#include "project/project.h"

/* Grant the project's repository as the working folder is granted, wherever it lies, and add it to
 * `granted`. Show the objects that it borrows. */
void repository_grant(struct view_builder *builder, const char *state_folder,
                      struct strings *granted);

/* Keep each in its place, with the records of worktrees that the command cannot see read-only. All
 * that is made read-only is added to `granted`. */
MUST_USE bool repositories_protect(struct view_builder *builder, enum fs_git mode,
                                   struct strings *granted, struct error *error);

/* Whether `record`, a git folder, is of a worktree that the command cannot write. git would take
 * that one for gone, and remove its index and HEAD. */
bool repository_is_others_record(const struct view_builder *builder, const char *record);

/* Whether the project's repository tracks `path`, or anything in it. */
bool repository_tracks(const struct project *project, const char *path);
