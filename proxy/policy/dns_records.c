#include "policy/dns_records.h"

#include "policy/decide.h"

static const struct known_service {
    const char *prefix;
    uint16_t port;
    bool takes_any_port;
} known_services[] = {
    {"_mongodb._tcp.", 27017, .takes_any_port = true},
    {"_amqp._tcp.", .port = 5672},
    {"_amqps._tcp.", .port = 5671},
    {"_couchbase._tcp.", .port = 11210},
    {"_couchbases._tcp.", .port = 11207},
    {"_etcd-client._tcp.", .port = 2379},
    {"_etcd-client-ssl._tcp.", .port = 2379},
    {"_imap._tcp.", .port = 143},
    {"_imaps._tcp.", .port = 993},
    {"_kerberos._tcp.", .port = 88},
    {"_ldap._tcp.", .port = 389},
    {"_ldaps._tcp.", .port = 636},
    {"_mysql._tcp.", .port = 3306},
    {"_mysqlx._tcp.", .port = 33060},
    {"_postgresql._tcp.", .port = 5432},
    {"_redis._tcp.", .port = 6379},
    {"_sip._tcp.", .port = 5060},
    {"_sips._tcp.", .port = 5061},
    {"_submission._tcp.", .port = 587},
    {"_submissions._tcp.", .port = 465},
    {"_xmpp-client._tcp.", .port = 5222},
};

/* `port` is 0 for any. */
static bool is_spelled_out(const struct policy *policy, const struct hostname *name, uint16_t port)
{
    struct host_search search = host_search_start(&policy->index, name, false);

    for (const struct host *host; (host = host_search_next(&search));)
        if (!host->is_wildcard && host->endpoint.scheme == SCHEME_TCP &&
            (!port || host->endpoint.port == port) &&
            policy_decide_tunnel(policy, &host->endpoint).allow)
            return !hostname_means_localhost(name);
    return false;
}

/* NULL unless `name` is a known service's prefix, and then `domain`. */
static const struct known_service *split(const struct hostname *name, struct hostname *domain)
{
    for (size_t i = 0; i < COUNT_OF(known_services); i++) {
        struct slice rest = hostname_slice(name);

        if (slice_skip(&rest, slice_of(known_services[i].prefix)) && hostname_parse(rest, domain) &&
            !domain->is_address)
            return &known_services[i];
    }
    return NULL;
}

bool dns_records_allow_txt(const struct policy *policy, const struct hostname *name)
{
    return is_spelled_out(policy, name, 0);
}

bool dns_records_allow_srv(const struct policy *policy, const struct hostname *name)
{
    struct hostname domain;
    const struct known_service *service = split(name, &domain);

    return is_spelled_out(policy, name, 0) ||
           (service &&
            is_spelled_out(policy, &domain, service->takes_any_port ? 0 : service->port));
}

void dns_records_add_srv_hint(struct buf *out, const struct hostname *name)
{
    struct hostname domain;
    const struct known_service *service = split(name, &domain);

    if (service)
        buf_format(out, "tcp://%s:%u", domain.text, service->port);
    else
        buf_format(out, "tcp://%s:PORT", name->text);
}
