/* Joining each decision to its result, also where the logs of several runs have been merged.
 *
 * A gateway's records name their run. Any other belongs to the only run that is open, or else to
 * the one whose last line has the hash in its `prev`. One that is in no chain is never paired. */
#pragma once

#include "audit/early_lines.h"
#include "logs/entry.h"

/* Set the first two members, and zero the rest. */
struct pairing {
    void (*take)(void *owner, const struct entry *entry);
    void *owner;

    struct entry entry, decision;
    struct hash_table runs; /* by id; the newest had the last record */
    size_t open_count;      /* of the runs that have not ended */
    size_t held_count;
    struct early_lines early;
    bool is_merged; /* a run has begun while another was open */
    bool is_sealed; /* the last record was a seal, and no more are due */
};

/* `line` has just been parsed into `pairing->entry`. */
void pairing_take(struct pairing *pairing, struct slice line, bool begins_file);

/* Of the run that had the last record. */
struct slice pairing_run_id(const struct pairing *pairing);

/* Deliver what has now been under way for LOGS_LINGER_MS. Call it every LOGS_FOLLOW_MS. */
void pairing_deliver_long_running(struct pairing *pairing);

/* Deliver all that is held, and free it. */
void pairing_finish(struct pairing *pairing);
