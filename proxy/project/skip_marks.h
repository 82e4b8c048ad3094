/* A tracked file that the workload sees otherwise than it is, or not at all, would look changed to
 * git inside, which would then fail on it or commit it. So for as long as the run lasts, its entry
 * in the index has git's own mark for such files, skip-worktree. The run's folder lists the marks
 * that it has set, so that whichever keymoat finishes the run can clear them. */
#pragma once

#include "base/mem.h"
#include "project/project.h"

/* `names` are as in the index. False, with errno set, if git has the index locked, or it cannot be
 * changed. */
MUST_USE bool skip_marks_set(const char *run_folder, const struct project *project,
                             const struct strings *names);
MUST_USE bool skip_marks_unset(const char *git_folder, const char *repository,
                               const struct strings *names);

void skip_marks_clear(const char *run_folder, const char *git_folder, const char *repository);

/* A snapshot of the index has the marks of the runs that were then under way. So the project's
 * store lists all that any run has set. Add those that the index is now without. */
void skip_marks_list_cleared(const char *store_folder, const char *git_folder,
                             const char *repository, struct strings *names);
