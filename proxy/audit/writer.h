/* The inside of a log: what signer.c needs of log.c. */
#pragma once

#include <time.h>

#include "audit/backlog.h"
#include "audit/log.h"
#include "audit/shared_state.h"
#include "audit/sink.h"

/* The time as text. All but its fraction is formatted once a second. */
struct audit_clock {
    time_t second;
    char text[sizeof("2000-01-01T00:00:00.000000Z")];
};

/* Each process has its own copy of this. Only what `shared` points to is common to all. */
struct audit_log {
    struct audit_shared shared;
    char *path;
    bool is_child;

    /* For making records. */
    struct audit_clock clock;
    struct buf stamp; /* members that each record has; often none */
    struct buf queue; /* lines that lack their links */
    struct audit_backlog set_aside;
    bool has_set_aside;

    /* For writing them, which another thread may do meanwhile. */
    struct audit_sink sink;
    uint64_t file;    /* the number, in the chain, of the file that `sink` writes */
    struct buf batch; /* the queue as it was taken */
    size_t chained;   /* how much of that is in the chain */
    struct buf lines; /* linked lines that are about to be written */
    struct audit_backlog backlog;
    bool needs_gap_record;
    bool is_broken; /* for good */

    /* Only the signer uses these. */
    struct audit_position seen;
    struct audit_link head;
    unsigned missed_checkpoints;
    bool sealed;
};

struct slice audit_clock_read(struct audit_clock *clock);

/* Take the lock. On success the file ends exactly at the position, and a stream has room. errno is
 * EAGAIN on a timeout. */
MUST_USE bool audit_writer_lock(struct audit_log *log, unsigned timeout_ms, struct error *error);

/* Add `queued` to `lines`, each with its link. */
void audit_writer_link_lines(struct audit_log *log, struct slice queued,
                             struct audit_position *position);

/* End the line that starts at `start` in `lines`. */
void audit_writer_end_line(struct audit_log *log, size_t start, struct audit_position *position);

/* Write `lines`, which lead to `next`. On failure they are not in the chain. */
MUST_USE bool audit_writer_commit(struct audit_log *log, const struct audit_position *next,
                                  struct error *error);

/* A stream may have taken only the start of what was committed. Write the rest. */
MUST_USE bool audit_writer_finish(struct audit_log *log, unsigned timeout_ms, struct error *error);
