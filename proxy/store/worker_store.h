/* A worker's budgets and revocations, which are in the state folder or in a store.
 *
 * Revocations are asked for four times a second and kept in memory, so a request never waits for
 * them. If the store turns out to have lost its data, each replica writes back what it knows: those
 * revocations, and its copy of the accounts. */
#pragma once

#include "auth/revocations.h"
#include "base/disk_thread.h"
#include "base/failure.h"
#include "ipc/monitor_call.h"
#include "store/budget_table.h"
#include "store/redis.h"

struct worker_store {
    /* The owner sets these, and then calls worker_store_open(). */
    struct loop *loop;
    struct budget_table table;
    const struct store_settings *settings;
    int monitor_fd;
    bool needs_revocations;
    bool awaits_restoring; /* a store that is being written back to has not yet failed */
    void (*started)(struct worker_store *store); /* once: it has read them all, or has failed to */
    void (*revoked)(struct worker_store *store); /* they have changed */

    struct revocations revocations;
    struct redis *redis;  /* NULL if there is no store */
    struct error problem; /* why the last poll failed, or empty */
    uint64_t losses;      /* how often it has had to write back */

    /* Once clients are served, only this thread touches a table that is on disk. */
    struct disk_thread disk;

    /* For worker_store.c. */
    struct event disk_finished;
    struct event poll_timer;
    struct redis_call poll;
    struct monitor_call file_poll;
    uint64_t epoch, changes, cursor;
    uint64_t asked_us, heard_us; /* when the latest poll was sent, and the latest that went well */
    bool is_loading;             /* all are being read anew, into `loaded` */
    struct revocations loaded;
    struct {
        uint64_t epoch; /* that is being written to */
        struct buf revocations;
        struct disk_job job; /* reads the next accounts into `request` */
        struct buf request;
        size_t cursor;
        bool has_accounts;
    } restore;
};

MUST_USE bool worker_store_open(struct worker_store *store, struct error *error);

/* Harmless if it is zeroed. Every bill must have been freed. */
void worker_store_close(struct worker_store *store);

/* NULL while the revocations can be relied on, and otherwise why nobody may be admitted. */
const struct failure *worker_store_objection(const struct worker_store *store);

/* Run the script, or return why that cannot be done now. Give the reply to
 * worker_store_note_reply(). */
MUST_USE const char *worker_store_run(struct worker_store *store, struct redis_call *call,
                                      struct slice request);
void worker_store_note_reply(struct worker_store *store, const struct redis_reply *reply);

/* Give the disk thread a job, unless too many are waiting. */
MUST_USE bool worker_store_submit(struct worker_store *store, struct disk_job *job);

/* Have the table note what the store has answered for these, and its epoch. */
void worker_store_copy(struct worker_store *store, const struct debits *debits);

#define STORE_CLOSED "it has lost its data, and the replicas are writing back what they know"
