/* The secrets that differ from one session to another. Sessions with the same values for the keys
 * that those depend on share an entry. A request sees its own entry and its tenant's secrets, and
 * no others: so its cost does not grow with the sessions, and it can test no guess at theirs. */
#pragma once

#include "request/secret_cache.h"

struct session_secrets {
    struct hash_table_entry entry;
    const struct tenant *tenant;
    struct keyring *keyring;
    struct secret_caches *caches;
    size_t users;
    uint64_t used_us;
    char key[]; /* the tenant's generation, and then the values */
};

/* A worker's entries, of all its tenants. One that has no users is dropped when it has been idle
 * for long, or when there are too many. */
struct session_table {
    struct hash_table entries;
    struct secret_supply *supply;
    struct event sweep;
};

void session_table_open(struct session_table *table, struct secret_supply *supply);

/* No entry may be left. */
void session_table_close(struct session_table *table);

/* Drop all of the tenant's, which have no users. */
void session_table_drop(struct session_table *table, const struct tenant *tenant);

/* For a session that the tenant's policy takes. NULL if none of its secrets depends on one. */
MUST_USE struct session_secrets *session_secrets_use(struct session_table *table,
                                                     struct tenant *tenant,
                                                     const struct session_values *session);

/* `secrets` may be NULL. It is not freed before the loop's next turn. */
void session_secrets_release(struct session_table *table, struct session_secrets *secrets);
