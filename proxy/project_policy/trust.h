/* Which version of a project's policy the user trusts. The project's store has a record for each
 * worktree, with the whole content of every file, so that a change can be shown. */
#pragma once

#include "config/project_files.h"
#include "project/project.h"
#include "project/store.h"

enum policy_trust_state {
    TRUST_NO_POLICY,
    TRUST_NEVER_GIVEN,
    TRUST_OUTDATED, /* the policy has been changed or removed since */
    TRUST_GIVEN,
};

struct policy_trust {
    struct project project;
    enum policy_trust_state state;
    char *path;                 /* of keymoat.yaml, whether or not it exists */
    struct folder_id worktree;  /* the one that has it */
    struct project_files files; /* as they were trusted; the folder is always set */
};

#define AUTO_POLICY_TRUST CLEANUP(policy_trust_free)

/* Look for the policy of the project that holds `folder`. Nothing is parsed. Free `trust` whether
 * or not this succeeds. */
MUST_USE bool policy_trust_find(struct policy_trust *trust, const char *state_folder,
                                const char *folder, struct error *error);

/* Lock the project's store, and bring `trust` up to date. Close the store either way. */
MUST_USE bool policy_trust_lock(struct policy_trust *trust, struct store *store,
                                struct error *error);

/* The top of the nearest repository above the project that has a trusted policy, for free(); or
 * NULL. */
MUST_USE char *policy_trust_find_outer(const struct policy_trust *trust, const char *state_folder);

/* Trust `files` in place of the earlier version. With none among them, nothing is trusted. Runs
 * that are under way take them as accepted, and so will not put them back. */
MUST_USE bool policy_trust_give(const struct policy_trust *trust, struct store *store,
                                const struct project_files *files, struct error *error);

/* Forget what was trusted, in every worktree. */
MUST_USE bool policy_trust_revoke(struct store *store, struct error *error);

/* Whether `files` are still what is on the disk. */
bool policy_trust_is_on_disk(const struct policy_trust *trust, const struct project_files *files);

/* Whether `files` differ from what a run that is under way began with, and may be its work. */
bool policy_trust_is_pending(const struct policy_trust *trust, const char *state_folder,
                             const struct project_files *files);

void policy_trust_free(struct policy_trust *trust);
