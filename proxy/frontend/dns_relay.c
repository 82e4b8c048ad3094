#include "frontend/dns_relay.h"

#include <arpa/nameser.h>

#include "audit/record.h"
#include "policy/dns_records.h"
#include "request/denials_file.h"
#include "request/withhold.h"

/* There are only as many as the policy spells out, so none is ever dropped. */
struct record_lookup {
    struct hash_table_entry entry;
    struct dns_relay *relay;
    char *key;
    struct hostname name;
    uint16_t type;

    struct audit_waiter audit_waiter;
    struct record_query query;
    bool is_pending;
    struct buf message;
    uint64_t expires_us;
};

/* NULL for the types that clients ask for beside an address, and do well without. */
static const char *name_of_type(uint16_t type)
{
    switch (type) {
    case ns_t_srv:
        return "SRV";
    case ns_t_txt:
        return "TXT";
    case ns_t_mx:
        return "MX";
    case ns_t_ns:
        return "NS";
    case ns_t_soa:
        return "SOA";
    case ns_t_naptr:
        return "NAPTR";
    case ns_t_cname:
        return "CNAME";
    default:
        return NULL;
    }
}

static struct active_tenant *tenant_of(const struct dns_relay *relay)
{
    return active_tenants_find(&relay->worker->tenants, "");
}

static void on_answered(struct record_query *query, struct slice message)
{
    struct record_lookup *lookup = CONTAINER_OF(query, struct record_lookup, query);

    buf_clear(&lookup->message);
    buf_add(&lookup->message, message);
    lookup->expires_us =
        clock_us() + (message.len ? DNS_RELAYED_TTL_MS : DNS_RELAYED_RETRY_MS) * UINT64_C(1000);
    lookup->is_pending = false;
    lookup->relay->on_answer(lookup->relay);
}

/* The client's own deadline ends its wait. */
static void on_overdue(UNUSED struct audit_waiter *audit_waiter)
{
}

static void on_recorded(struct audit_waiter *audit_waiter, bool written)
{
    struct record_lookup *lookup = CONTAINER_OF(audit_waiter, struct record_lookup, audit_waiter);
    const struct active_tenant *active = tenant_of(lookup->relay);

    if (written && !audit_waiter->is_overdue && active)
        resolver_query(active->dialer.resolver, &lookup->name, lookup->type, &lookup->query);
    else
        on_answered(&lookup->query, S(""));
}

static void start(struct record_lookup *lookup)
{
    struct audit_batch *audit_batch = &lookup->relay->worker->audit_batch;

    lookup->is_pending = true;
    lookup->audit_waiter = (struct audit_waiter){.overdue = on_overdue, .recorded = on_recorded};
    audit_record_lookup(audit_batch->log, hostname_slice(&lookup->name),
                        name_of_type(lookup->type));
    audit_batch_await(audit_batch, &lookup->audit_waiter);
}

static struct record_lookup *lookup_for(struct dns_relay *relay, const struct dns_query *query)
{
    AUTO_FREE char *key = mem_format("%u %s", query->type, query->name.text);
    struct hash_table_entry *entry = hash_table_find(&relay->lookups, slice_of(key));

    if (entry)
        return CONTAINER_OF(entry, struct record_lookup, entry);

    struct record_lookup *lookup = NEW(struct record_lookup);

    *lookup = (struct record_lookup){.relay = relay,
                                     .key = STEAL(key),
                                     .name = query->name,
                                     .type = query->type,
                                     .query.answered = on_answered};
    hash_table_add(&relay->lookups, &lookup->entry, slice_of(lookup->key));
    return lookup;
}

static bool is_allowed(const struct active_tenant *active, const struct dns_query *query)
{
    if (!active || !query->name.len)
        return false;
    return (query->type == DNS_TYPE_SRV &&
            dns_records_allow_srv(active->tenant->policy, &query->name)) ||
           (query->type == DNS_TYPE_TXT &&
            dns_records_allow_txt(active->tenant->policy, &query->name));
}

enum dns_relay_outcome dns_relay_ask(struct dns_relay *relay, const struct dns_query *query,
                                     struct slice *message)
{
    if (!is_allowed(tenant_of(relay), query))
        return DNS_RELAY_DECLINES;

    struct record_lookup *lookup = lookup_for(relay, query);

    if (!lookup->is_pending && clock_us() >= lookup->expires_us)
        start(lookup);
    *message = buf_slice(&lookup->message);
    return lookup->is_pending ? DNS_RELAY_WAITS : DNS_RELAY_ANSWERS;
}

/* apt, gRPC and Kerberos ask for these before they connect anywhere. */
static bool is_routine(const struct hostname *name)
{
    static const char *const prefixes[] = {"_http.", "_https.", "_grpclb.", "_grpc_config.",
                                           "_kerberos."};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (slice_starts(hostname_slice(name), slice_of(prefixes[i])))
            return true;
    return hostname_means_localhost(name);
}

void dns_relay_explain(const struct dns_relay *relay, const struct dns_query *query)
{
    struct worker_context *worker = relay->worker;
    const char *type = name_of_type(query->type);
    AUTO_BUF struct buf text = {0};

    if (!type || is_routine(&query->name))
        return;

    const struct hostname name = withhold_host(tenant_of(relay), &query->name);

    buf_format(&text, "the %s lookup of %s got no data; ", type, name.text);
    if (worker->remote_forward) {
        buf_add(&text, S("a gateway carries no DNS, so give the client its servers' names"));
    } else if (query->type == DNS_TYPE_SRV) {
        buf_add(&text, S("to permit it: --allow "));
        dns_records_add_srv_hint(&text, &name);
    } else if (query->type == DNS_TYPE_TXT) {
        buf_format(&text, "to permit it: --allow tcp://%s:PORT", name.text);
    } else {
        buf_add(&text, S("only addresses, SRV and TXT can be looked up in the sandbox"));
    }
    denials_file_post(worker->denials_file, buf_slice(&text));
    counters_add_note(worker->counters, buf_slice(&text));
}

void dns_relay_close(struct dns_relay *relay)
{
    for (struct hash_table_entry *entry = relay->lookups.oldest; entry;) {
        struct record_lookup *lookup = CONTAINER_OF(entry, struct record_lookup, entry);

        entry = entry->newer;
        buf_free(&lookup->message);
        free(lookup->key);
        free(lookup);
    }
    hash_table_free(&relay->lookups);
}
