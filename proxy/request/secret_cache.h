/* Keeping each credential's lease fresh. The supervisor is asked once, however many requests wait,
 * and a lease that is in use is renewed before it ends, so that usually none does. */
#pragma once

#include "creds/swap.h"
#include "request/audit_batch.h"
#include "request/folder_changes.h"
#include "tenant/tenant.h"

struct secret_caches;

/* What all of a worker's caches share. */
struct secret_supply {
    struct audit_batch *audit_batch;
    int monitor_fd;
    struct folder_changes changes;

    /* The supervisor's socket holds only so many calls, so sessions take turns at their files. */
    size_t reads;
    TAILQ_HEAD(, secret_cache) readers;
};

/* A wait for a lease. The caller embeds one, zeroed, and sets the callback. */
struct secret_waiter {
    /* Called once, from the loop. `cause` is NULL if there is a lease now. */
    void (*on_ready)(struct secret_waiter *waiter, const char *cause);

    struct secret_cache *cache; /* while it waits */
    LIST_ENTRY(secret_waiter) link;
};

void secret_supply_open(struct secret_supply *supply, struct audit_batch *audit_batch,
                        int monitor_fd);
void secret_supply_close(struct secret_supply *supply);

/* Borrows everything, and changes the leases that are the keyring's own. That is the tenant's, or
 * that of the sessions with these `values`. */
MUST_USE struct secret_caches *secret_caches_new(struct tenant *tenant, struct keyring *keyring,
                                                 struct slice values, struct secret_supply *supply);

/* The tenant is no longer in force, so the supervisor will renew nothing for it. */
void secret_caches_retire(struct secret_caches *all);

/* Nothing may be waiting. */
void secret_caches_free(struct secret_caches *all);

enum secret_cache_state {
    SECRET_CACHE_READY,
    SECRET_CACHE_AWAITED, /* the waiter will be called */
    SECRET_CACHE_FAILED,  /* a recent try failed, and `*cause` says why */
};

MUST_USE enum secret_cache_state secret_caches_wait(struct secret_caches *all,
                                                    const struct binding *binding,
                                                    struct secret_waiter *waiter,
                                                    const char **cause);

/* For a session whose request goes on under a new tenant, and cannot wait: ask for its files. Until
 * they are read, what `earlier` had from the same sources is searched for, but is never sent.
 * `earlier` is that session's keyring under the former tenant, or NULL. */
void secret_caches_take_over(struct secret_caches *all, const struct keyring *earlier);

/* Whether a try failed only a moment ago. */
bool secret_caches_has_just_failed(struct secret_caches *all, const struct binding *binding);

/* Harmless if it is not waiting. */
void secret_waiter_cancel(struct secret_waiter *waiter);

/* A server has turned the lease down. Unless it is new, the next request gets another. */
void secret_caches_distrust(struct secret_caches *all, const struct binding *binding);

/* A new secret is available: the next request asks for it, even if the last try failed. */
void secret_caches_forget(struct secret_caches *all, const struct binding *binding);
