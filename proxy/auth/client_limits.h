/* Keeping any one of a gateway's clients from starving the rest.
 *
 * A client with a token has a fixed share of connections, and as many requests. Where there are
 * several tenants, the clients of one can together have only as many as are still free. So one
 * tenant gets at most half, and any number of equal ones can fill nearly all.
 *
 * Connections that have shown no token yet are evicted, not refused, when there is no room:
 * otherwise idle ones could lock everyone out. The address that has the most loses its oldest. */
#pragma once

#include <sys/queue.h>

#include "auth/client_info.h"
#include "base/hash_table.h"

enum share_kind {
    SHARE_CONNECTIONS,
    SHARE_REQUESTS,
    SHARE_KINDS
};

/* Zeroed, it is empty. */
struct client_limits {
    struct hash_table shares, address_groups;
    size_t share_limit, unauthenticated_count;
    size_t room, used[SHARE_KINDS]; /* for all tenants together */
    bool has_several_tenants;
};

struct share;

/* False if the caller's share, or its tenant's, is used up. For one with no token, `*share` is
 * NULL. */
MUST_USE bool client_limits_take(struct client_limits *client_limits,
                                 const struct client_info *caller, enum share_kind kind,
                                 struct share **share);
void client_limits_release(struct client_limits *client_limits, struct share *share,
                           enum share_kind kind);

struct unauthenticated {
    struct address_group *address_group; /* its address's connections; NULL once it is removed */
    TAILQ_ENTRY(unauthenticated) link;
};

void client_limits_add_unauthenticated(struct client_limits *client_limits,
                                       struct unauthenticated *unauthenticated,
                                       const struct address *from);

/* Harmless if it has been removed. */
void client_limits_remove_unauthenticated(struct client_limits *client_limits,
                                          struct unauthenticated *unauthenticated);

/* The connection to evict. There must be at least one that is unauthenticated. */
struct unauthenticated *
client_limits_choose_unauthenticated(const struct client_limits *client_limits);
