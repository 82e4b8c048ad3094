#include "request/active_tenant.h"

#include "config/widen.h"

static void serve_sandbox(const struct active_tenants *tenants, struct active_tenant *active)
{
    active->dialer.reaches_localhost = true;
    host_lookups_open(&active->host_lookups, active->tenant, active->dialer.resolver,
                      active->dialer.loop, tenants->monitor_fd);
}

static struct active_tenant *active_tenant_new(struct active_tenants *tenants, const char *name,
                                               struct tenant *tenant)
{
    struct loop *loop = tenants->audit_batch->loop;
    struct active_tenant *active = NEW(struct active_tenant);

    active->name = mem_strdup(name);
    active->tenant = tenant;
    active->dialer = (struct dialer){
        .loop = loop,
        .resolver = resolver_new(loop, &tenant->policy->dns),
        .tls = tenant->tls_client,
        .parents = &tenant->parent_proxies.parents,
    };
    pool_open(&active->pool, &active->dialer);
    active->secret_caches = secret_caches_new(tenant, tenant->keyring, S(""), &tenants->supply);
    if (tenants->is_for_sandbox)
        serve_sandbox(tenants, active);
    return active;
}

static void active_tenant_free(struct active_tenants *tenants, struct active_tenant *active)
{
    session_table_drop(&tenants->sessions, active->tenant);
    secret_caches_free(active->secret_caches);
    strings_free(&active->approved);
    FOR_EACH (pass, active->passes)
        pass_free(*pass);
    free(active->passes.items);
    lookups_free(&active->lookup_cache.answered);
    pool_close(&active->pool);
    host_lookups_close(&active->host_lookups);
    resolver_free(active->dialer.resolver);
    own_addresses_free(&active->dialer.own);
    tenant_free(active->tenant);
    free(active->name);
    free(active);
}

static void sweep(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct active_tenants *tenants = argument;
    size_t kept = 0;

    FOR_EACH (active, tenants->retired) {
        if ((*active)->users || (*active)->pool.origins.count)
            tenants->retired.items[kept++] = *active;
        else
            active_tenant_free(tenants, *active);
    }
    tenants->retired.count = kept;
    if (kept)
        timer_start(&tenants->sweep, TENANT_SWEEP_MS);
}

void active_tenants_open(struct active_tenants *tenants, struct audit_batch *audit_batch,
                         int monitor_fd)
{
    *tenants = (struct active_tenants){.audit_batch = audit_batch, .monitor_fd = monitor_fd};
    secret_supply_open(&tenants->supply, audit_batch, monitor_fd);
    session_table_open(&tenants->sessions, &tenants->supply);
    evtimer_assign(&tenants->sweep, audit_batch->loop->events, sweep, tenants);
}

void active_tenants_serve_sandbox(struct active_tenants *tenants)
{
    tenants->is_for_sandbox = true;
    for (struct hash_table_entry *entry = tenants->current.oldest; entry; entry = entry->newer)
        serve_sandbox(tenants, CONTAINER_OF(entry, struct active_tenant, entry));
}

void active_tenants_close(struct active_tenants *tenants)
{
    while (tenants->current.oldest)
        active_tenants_drop(tenants, tenants->current.oldest->key.ptr);
    FOR_EACH (active, tenants->retired)
        active_tenant_free(tenants, *active);
    session_table_close(&tenants->sessions);
    secret_supply_close(&tenants->supply);
    event_del(&tenants->sweep);
    hash_table_free(&tenants->current);
    free(tenants->retired.items);
}

void active_tenants_put(struct active_tenants *tenants, const char *name, struct tenant *tenant)
{
    struct active_tenant *active = active_tenant_new(tenants, name, tenant);

    active_tenants_drop(tenants, name);
    hash_table_add(&tenants->current, &active->entry, slice_of(active->name));
}

void active_tenants_drop(struct active_tenants *tenants, const char *name)
{
    struct active_tenant *active = active_tenants_find(tenants, name);

    if (!active)
        return;
    hash_table_remove(&tenants->current, &active->entry);
    secret_caches_retire(active->secret_caches);
    if (tenants->retired.count == 0)
        timer_start(&tenants->sweep, TENANT_SWEEP_MS);
    VEC_PUSH(tenants->retired, active);
}

struct active_tenant *active_tenants_find(const struct active_tenants *tenants, const char *name)
{
    struct hash_table_entry *entry = tenants->current.oldest;

    /* Most workers have one tenant, and are spared the hash. */
    if (tenants->current.count != 1 || strcmp(entry->key.ptr, name) != 0)
        entry = hash_table_find(&tenants->current, slice_of(name));
    return entry ? CONTAINER_OF(entry, struct active_tenant, entry) : NULL;
}
