/* The supervisor's care of the audit log from start to seal: recovery, checkpoints, rotation,
 * retention and anchors. */
#pragma once

#include "audit/live_runs.h"
#include "audit/record.h"
#include "audit/settings.h"

struct log_upkeep {
    /* The caller sets these three, and may change the last. */
    struct audit_log *log; /* with no file yet */
    const struct audit_key *key;
    const struct audit_settings *settings;

    bool is_pinned; /* the first file is masked in a sandbox, and so must stay */

    char *path;     /* of the first file */
    bool is_shared; /* the log is in the state folder, among those of other policies */
    char *run_id, *label;
    struct audit_live_runs live_runs;
    uint64_t rotations, anchored_seq, prune_us;
    bool is_broken; /* as audit_log_is_broken() said at the last step */
    bool is_settled, signing_fails, rotation_fails, pruning_fails, anchor_fails;
};

/* A random run id, for free(); or NULL. */
MUST_USE char *log_upkeep_make_run_id(struct error *error);

/* Set `run_id` first. `path` is NULL for a new file in the state folder. Free it whether or not
 * this succeeds. */
MUST_USE bool log_upkeep_open(struct log_upkeep *upkeep, const char *state_folder, const char *path,
                              const char *policy_hash, const char *program, struct error *error);
void log_upkeep_free(struct log_upkeep *upkeep);

/* Do what is due. Call it every AUDIT_CHECKPOINT_MS, and when audit_log_wakeup_fd() is readable.
 * Each kind of failure is reported once, and the next call tries again. */
void log_upkeep_step(struct log_upkeep *upkeep);

/* Seal the log, and print the head of its chain. No worker may be running. */
MUST_USE bool log_upkeep_seal(struct log_upkeep *upkeep, const struct audit_end *end,
                              struct error *error);
