#include "request/session_secrets.h"

#include "creds/binding.h"
#include "creds/bound_secrets.h"

static struct session_secrets *of_entry(struct hash_table_entry *entry)
{
    return entry ? CONTAINER_OF(entry, struct session_secrets, entry) : NULL;
}

static void drop(struct session_table *table, struct session_secrets *secrets)
{
    hash_table_remove(&table->entries, &secrets->entry);
    secret_caches_free(secrets->caches);
    keyring_free(secrets->keyring);
    free(secrets);
}

static void sweep(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct session_table *table = argument;
    uint64_t now_us = clock_us();

    for (size_t left = table->entries.count; left; left--) {
        struct session_secrets *oldest = of_entry(table->entries.oldest);

        if (oldest->users)
            hash_table_touch(&table->entries, &oldest->entry);
        else if (table->entries.count > SESSION_SECRETS_MAX ||
                 now_us - oldest->used_us >= SESSION_IDLE_MS * UINT64_C(1000))
            drop(table, oldest);
        else
            break;
    }
    if (table->entries.count)
        timer_start(&table->sweep, SESSION_SWEEP_MS);
}

void session_table_open(struct session_table *table, struct secret_supply *supply)
{
    *table = (struct session_table){.supply = supply};
    evtimer_assign(&table->sweep, supply->audit_batch->loop->events, sweep, table);
}

void session_table_close(struct session_table *table)
{
    event_del(&table->sweep);
    hash_table_free(&table->entries);
}

void session_table_drop(struct session_table *table, const struct tenant *tenant)
{
    for (struct session_secrets *secrets = of_entry(table->entries.oldest), *next;
         secrets && tenant->keyring->session_keys.count; secrets = next) {
        next = of_entry(secrets->entry.newer);
        if (secrets->tenant == tenant)
            drop(table, secrets);
    }
}

static struct session_secrets *add(struct session_table *table, struct tenant *tenant,
                                   struct slice key)
{
    struct session_secrets *secrets = mem_alloc(sizeof(*secrets) + key.len);
    struct slice values = {secrets->key, key.len};

    memcpy(secrets->key, key.ptr, key.len);
    hash_table_add(&table->entries, &secrets->entry, values);
    slice_take(&values, sizeof(tenant->generation));
    secrets->tenant = tenant;
    secrets->keyring = keyring_for_session(tenant->keyring);
    secrets->caches = secret_caches_new(tenant, secrets->keyring, values, table->supply);
    if (table->entries.count == 1)
        timer_start(&table->sweep, SESSION_SWEEP_MS);
    else if (table->entries.count > SESSION_SECRETS_MAX)
        timer_start(&table->sweep, 0);
    return secrets;
}

struct session_secrets *session_secrets_use(struct session_table *table, struct tenant *tenant,
                                            const struct session_values *session)
{
    AUTO_BUF struct buf key = {0};

    if (!tenant->keyring->session_keys.count)
        return NULL;
    buf_add(&key, (struct slice){(const char *)&tenant->generation, sizeof(tenant->generation)});
    FOR_EACH (name, tenant->keyring->session_keys) {
        buf_add(&key, slice_of(*name));
        buf_add_byte(&key, '=');
        buf_add(&key, session_values_get(session, slice_of(*name)));
        buf_add_byte(&key, '\n');
    }

    struct session_secrets *secrets = of_entry(hash_table_find(&table->entries, buf_slice(&key)));

    if (!secrets)
        secrets = add(table, tenant, buf_slice(&key));
    secrets->users++;
    return secrets;
}

/* What a search needs is several times the size of the secrets, and quick to make again. */
void session_secrets_release(struct session_table *table, struct session_secrets *secrets)
{
    if (!secrets || --secrets->users)
        return;
    bound_secrets_forget(secrets->keyring);
    secrets->used_us = clock_us();
    hash_table_touch(&table->entries, &secrets->entry);
}
