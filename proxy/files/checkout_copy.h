/* A copy of a checkout's tracked files, made from git's objects and never from the checkout. So it
 * holds nothing that git would not give the workload anyway, whatever that has done to the index.
 *
 * Each worktree has one in the project's store, which its runs share and keep up to date:
 *
 *     checkouts/ID/files     the copy; a run that shows it holds a shared lock on it
 *     checkouts/ID/index     what it holds, in git's format, with the sizes that the files have
 *     checkouts/ID/points    what has been added to it, for grants to be mounted on */
#pragma once

#include "project/git_index.h"
#include "project/project.h"
#include "sandbox/view.h"

/* Zeroed, it is closed. */
struct checkout_copy {
    const struct project *project;
    char *folder, *files;
    int fd; /* of `files` */
};

/* Close it whether or not this succeeds. */
MUST_USE bool checkout_copy_open(struct checkout_copy *copy, const struct project *project,
                                 struct error *error);
void checkout_copy_close(struct checkout_copy *copy);

/* The names whose copies git inside would take for changed. */
struct checkout_untrue {
    struct strings unlike;   /* a filter converts them, or their objects are missing */
    struct strings withheld; /* they are not committed, and cannot be read */
};

void checkout_untrue_free(struct checkout_untrue *untrue);

/* Make it agree with `index`, but for what `view` covers and what is not as in `commit`, unless
 * that is NULL. git may read only what `view` grants. */
MUST_USE bool checkout_copy_update(const struct checkout_copy *copy, const struct git_index *index,
                                   const char *commit, const struct view *view,
                                   struct checkout_untrue *untrue, struct error *error);

/* Whether it is the copy that `view` has at `path`. */
bool checkout_copy_shows(const struct checkout_copy *copy, const struct view *view,
                         const char *path);

/* False if it has no such plain file. */
MUST_USE bool checkout_copy_set_mode(const struct checkout_copy *copy, const char *name,
                                     mode_t mode);

/* Add what `entry`, which lies in the checkout, needs to be there. */
MUST_USE bool checkout_copy_add_point(const struct checkout_copy *copy,
                                      const struct view_entry *entry, struct error *error);
