/* A connection to Redis or Valkey, on which keymoat's one script (script.lua) is run. hiredis
 * writes and reads the protocol. The connection is a stream like any other, so nothing waits. */
#pragma once

#include "net/loop.h"
#include "store/settings.h"

struct redis;

/* The first line of each of the script's replies, and the rest. */
struct redis_reply {
    uint64_t epoch, changes;
    bool is_closed; /* replicas are writing back what the store has lost */
    bool is_used;   /* by a gateway */
    struct slice text;
};

/* The caller embeds one, and keeps it until it has been answered. */
struct redis_call {
    /* Called once, from the loop. Either `reply` or `problem` is NULL. After a problem, the script
     * may or may not have run. */
    void (*answered)(struct redis_call *call, const struct redis_reply *reply, const char *problem);
    uint64_t due_us;
    STAILQ_ENTRY(redis_call) link;
};

/* It borrows `settings`. A worker gives its monitor socket, since it cannot reach a Unix socket by
 * itself; any other process gives -1. */
MUST_USE struct redis *redis_new(struct loop *loop, const struct store_settings *settings,
                                 int monitor_fd);

/* Calls that are waiting are answered first. */
void redis_free(struct redis *redis);

/* NULL while it is connected, and otherwise why it is not. */
const char *redis_problem(const struct redis *redis);

/* Start to connect. `call` gets an empty reply or a problem. Only one may be under way. */
void redis_connect(struct redis *redis, struct redis_call *call);

/* Close the connection, and answer every call with that problem. */
void redis_drop(struct redis *redis, const char *problem);

/* Run the script, on a connection that has no problem. `epoch` and `changes` are the latest that
 * the caller has heard of. */
void redis_run(struct redis *redis, struct redis_call *call, uint64_t epoch, uint64_t changes,
               struct slice request);

/* Take a number, and the space or line end that follows it, from a reply. */
MUST_USE bool redis_take_number(struct slice *text, uint64_t *number);

#define REDIS_GARBLED "its answer makes no sense"
