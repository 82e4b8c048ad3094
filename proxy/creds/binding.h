/* The inside of a keyring, for those who read, renew and use its secrets. */
#pragma once

#include "creds/lease.h"
#include "policy/policy.h"

struct header_names {
    struct slice *items;
    size_t count;
};

/* The long-lived secret from which leases are minted. In a worker it is zeroed. */
struct root {
    const struct secret_source *source; /* or NULL */
    struct secret *secret;              /* as it was at the start; NULL for a helper's */
    bool is_followed;                   /* the source is read again each time */
};

/* A credential whose secret was found. Those that share a variable share its placeholder. */
struct binding {
    const struct service *service;
    const struct credential *credential;
    const struct secret_source *source; /* the first that was present */
    size_t leader;       /* the index of the first binding that shares its variable */
    bool is_renewed;     /* its lease may be empty, or have ended (request/secret_cache.h) */
    bool is_per_session; /* its lease is in each session's keyring, at `slot` */
    size_t slot;
    struct lease lease;       /* use binding_lease() */
    struct root root, client; /* the second is an OAuth client's secret, beside a refresh token */
    char *placeholder;        /* NULL if there is only `inject` */
    char *url; /* the workload finds the placeholder in this, before the '@'; or NULL */
    struct header_names headers; /* its authentication headers, the usual ones among them */
};

struct keyring {
    const struct policy *policy;
    VEC(struct binding) bindings;
    struct header_names headers; /* the authentication headers of all bindings, each once */
    bool has_query_keys;
    VEC(const struct credential *) logins; /* each login once, even if a key is used in its place */
    struct bound_secrets *secrets;         /* use bound_secrets_of() */

    struct strings session_keys; /* those that any secret depends on */
    size_t slot_count;

    /* A session's keyring owns only `secrets` and these leases, and borrows the rest. */
    struct keyring *of_tenant; /* NULL if this is a tenant's */
    struct lease session_leases[];
};

/* A tenant's keyring has an empty lease for a secret that is each session's own. */
static inline const struct lease *binding_lease(const struct keyring *keyring,
                                                const struct binding *binding)
{
    return binding->is_per_session && keyring->of_tenant
               ? &keyring->session_leases[binding->slot]
               : &keyring->bindings.items[binding->leader].lease;
}

/* Add a binding whose source has been chosen. It fills in `leader`, `slot` and `headers`. */
void keyring_add(struct keyring *keyring, struct binding binding);

/* Whether renewing it is only a matter of reading a file. */
bool binding_is_quick(const struct binding *binding);

/* The first binding of the login that has this variable. NULL if a key is used in its place. */
const struct binding *keyring_find_login(const struct keyring *keyring, const char *variable);
