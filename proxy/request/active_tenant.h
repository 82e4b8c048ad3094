/* A tenant in force in a worker, with the connections to servers that were made under it.
 *
 * One that is replaced or dropped is retired. It judges nothing more, and is freed once what it
 * allowed has ended and its idle connections have closed. The other tenants are not touched. */
#pragma once

#include "conn/pool.h"
#include "request/host_lookups.h"
#include "request/look_up.h"
#include "request/session_secrets.h"

struct active_tenant {
    struct hash_table_entry entry;
    char *name; /* by which clients ask for it; empty where they have no tokens */
    struct tenant *tenant;
    struct dialer dialer;
    struct host_lookups host_lookups;
    struct pool pool;
    struct secret_caches *secret_caches;
    struct lookup_cache lookup_cache;
    struct strings
        approved;   /* for the rest of the run: each is a scope and an approver (approval.c) */
    struct passes { /* rules that were added for one request each, and wait for it */
        struct host **items;
        size_t count;
    } passes;
    struct tenant_counters *counters; /* NULL before its first request, or for want of room */
    bool has_sought_counters;
    size_t users; /* transactions that it has judged */
};

struct active_tenants {
    struct hash_table current; /* by name */
    VEC(struct active_tenant *) retired;
    struct audit_batch *audit_batch;
    int monitor_fd;
    struct secret_supply supply;
    struct session_table sessions;
    bool is_for_sandbox;
    struct event sweep;
};

void active_tenants_open(struct active_tenants *tenants, struct audit_batch *audit_batch,
                         int monitor_fd);

/* The clients are a sandbox on this machine. So from now on, the ports of localhost that a tenant
 * lists are this machine's, and names resolve as they do here. Neither holds for a server. */
void active_tenants_serve_sandbox(struct active_tenants *tenants);

/* No transaction may be left. */
void active_tenants_close(struct active_tenants *tenants);

/* Takes `tenant`, and retires the tenant that had this name. */
void active_tenants_put(struct active_tenants *tenants, const char *name, struct tenant *tenant);
void active_tenants_drop(struct active_tenants *tenants, const char *name);

/* NULL if there is none of that name. */
struct active_tenant *active_tenants_find(const struct active_tenants *tenants, const char *name);
