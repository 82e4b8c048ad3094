/* In the worker: the keys that one issuer has now. Those of a file come with `admit`. Those at a
 * URL are fetched by a child of the supervisor, on a timer and when a JWT names one that is not
 * known. The last that were fetched stay for JWKS_STALE_MS. */
#pragma once

#include "auth/jwks.h"
#include "ipc/monitor_call.h"
#include "policy/admit_entry.h"

struct key_set;

struct key_fetcher {
    struct loop *loop;
    int monitor_fd;

    /* Called when a fetch ends, or is no longer worth waiting for. `is_news` if the keys or
     * `problem` are not what they were. */
    void (*fetched)(struct key_fetcher *fetcher, const struct key_set *set, bool is_news);
};

struct key_set {
    struct key_source source;
    struct jwks keys;
    char *problem; /* why the last fetch failed; or NULL */

    struct key_fetcher *fetcher; /* NULL until it is started */
    struct monitor_call call;
    struct event timer; /* for the next fetch; or during one, for `is_slow` */
    uint64_t text_hash; /* of the JWKS that gave `keys` */
    uint64_t stale_us, next_demand_us;
    bool is_slow; /* the fetch that is under way has taken JWKS_WAIT_MS */
};

/* Replace the keys with those of a JWKS. Returns NULL, or static text that says why they stay. */
MUST_USE const char *key_set_put(struct key_set *set, struct slice text);

/* Begin to fetch, if it has a URL and has not begun. */
void key_set_start(struct key_set *set, struct key_fetcher *fetcher);

/* Fetch early, unless that was done lately. True if a fetch is under way, and is worth
 * waiting for. */
bool key_set_demand(struct key_set *set);

void key_set_free(struct key_set *set);
