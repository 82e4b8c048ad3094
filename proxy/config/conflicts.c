#include "config/conflicts.h"

#include "policy/decide.h"
#include "policy/public_suffix.h"

/* Nothing inside a tunnel can be seen, so nothing may be promised about it. */
static bool check_tunnel(const struct host *host, struct error *error)
{
    const struct service *service = host->service;
    const char *surplus = NULL;

    if (host->kind == HOST_SERVICE_RULES)
        FOR_EACH (rule, service->allow)
            if (!rule->is_all)
                surplus = "takes 'allow: all' and no other rule";
    if (service->deny.count)
        surplus = "can have no 'deny' rules";
    if (service->ask.count)
        surplus = "can have no 'ask' rules";
    if (service->content.count)
        surplus = "can have no content rules";
    if (service->redact.count)
        surplus = "can have no 'redact'";
    if (service->credentials.count && host->endpoint.scheme != SCHEME_POSTGRES)
        surplus = "can have no credential";
    return !surplus ||
           source_location_error(host->place, error, "%s is not inspected, so its service '%s' %s",
                                 host_format(host).text, service->name, surplus);
}

/* A database's password goes to no other kind of host, and no other secret goes to a database. */
static bool check_postgres(const struct host *host, struct error *error)
{
    const struct service *service = host->service;
    bool is_postgres = host->endpoint.scheme == SCHEME_POSTGRES;
    bool lacks_login =
        is_postgres && !service->credentials.count && (host->allow.count || service->allow.count);

    FOR_EACH (credential, service->credentials) {
        if (credential->type == CREDENTIAL_POSTGRES && !is_postgres)
            return source_location_error(host->place, error,
                                         "%s is a password for PostgreSQL, so its service '%s' can "
                                         "list only postgres:// hosts, and not %s",
                                         credential->name, service->name, host_format(host).text);
        lacks_login |= is_postgres && credential->type != CREDENTIAL_POSTGRES;
    }
    return !lacks_login ||
           source_location_error(
               host->place, error,
               "%s needs a service in a policy file whose credentials are like {env: PGPASSWORD, "
               "user: NAME, database: NAME}; if the workload is to log in by itself, use tcp://",
               host_format(host).text);
}

static bool check_recipient(const struct host *host, struct error *error)
{
    FOR_EACH (credential, host->service->credentials)
        if (host->endpoint.scheme == SCHEME_HTTP && !credential->plaintext)
            return source_location_error(
                host->place, error,
                "%s would get the credential %s unencrypted; use https, or give the "
                "credential 'plaintext: true' in a policy file",
                host_format(host).text, credential->name);
    if (host->service->credentials.count && host_covers_public_suffix(host))
        return source_location_error(
            host->place, error,
            "anyone can get a name under %s, and would be sent the credential %s; "
            "list the hosts that you mean",
            host->endpoint.host.text, host->service->credentials.items->name);
    return true;
}

static bool check_client_cert(const struct service *service, struct error *error)
{
    FOR_EACH (host, service->hosts)
        if (scheme_is_verified(host->endpoint.scheme))
            return true;
    return !service->route->client_cert ||
           source_location_error(
               service->place, error,
               "the service '%s' has no https host, so keymoat could never show its "
               "'client_cert'; list the host with no scheme",
               service->name);
}

static bool check_injections(const struct service *a, const struct service *b, struct error *error)
{
    FOR_EACH (one, a->credentials) {
        if (!one->inject_header)
            continue;
        FOR_EACH (other, b->credentials)
            if (one != other &&
                slice_equal_nocase(slice_of(one->inject_header), slice_of(other->inject_header)))
                return source_location_error(
                    one->place, error, "the credential at %s also injects '%s' on the same host",
                    source_location_format(other->place).text, one->inject_header);
    }
    return true;
}

/* `*example.com` looks narrow, and is one dot away from what was probably meant. */
static bool check_label(const struct host *host, struct error *error)
{
    return !host->label[0] || !host_covers_public_suffix(host) ||
           source_location_error(host->place, error,
                                 "anyone can get a name under %s that matches %s; list the hosts "
                                 "that you mean, or check for a missing dot",
                                 host->endpoint.host.text, host_format(host).text);
}

/* Of two hosts that overlap, one finds the other: so this, run on every host, sees every pair. */
static bool check_covering_hosts(const struct policy *policy, const struct host *host,
                                 struct error *error)
{
    struct host_search search =
        host_search_start(&policy->index, &host->endpoint.host, host->is_wildcard);
    struct service_set services = {0};
    size_t count = 0;

    for (const struct host *other; (other = host_search_next(&search));) {
        if (++count > HOSTS_PER_NAME_MAX)
            return source_location_error(host->place, error,
                                         "%s is listed more than the limit of %d times",
                                         host->endpoint.host.text, HOSTS_PER_NAME_MAX);
        if (other->endpoint.port != host->endpoint.port || !host_names_overlap(host, other))
            continue;
        if ((other->endpoint.scheme == SCHEME_POSTGRES) !=
            (host->endpoint.scheme == SCHEME_POSTGRES))
            return source_location_error(
                host->place, error,
                "%s overlaps %s (%s), and a port that is PostgreSQL's can have no other scheme",
                host_format(host).text, host_format(other).text,
                source_location_format(other->place).text);
        if (scheme_is_tunnel(other->endpoint.scheme) != scheme_is_tunnel(host->endpoint.scheme))
            return source_location_error(
                host->place, error,
                "%s overlaps %s (%s), and a host and port cannot be both inspected "
                "and passed through",
                host_format(host).text, host_format(other).text,
                source_location_format(other->place).text);
        if (other->endpoint.scheme == host->endpoint.scheme &&
            !service_set_add(&services, other->service))
            return source_location_error(host->place, error,
                                         "more than the limit of %d services list %s",
                                         SERVICES_PER_HOST_MAX, host_format(host).text);
    }
    FOR_EACH (service, services)
        if (!check_injections(host->service, *service, error))
            return false;
    return true;
}

/* Records which credential was the first to use a variable or a literal placeholder. */
struct claim {
    struct hash_table_entry variable, placeholder;
    const struct credential *credential;
};

struct claims {
    struct hash_table variables, placeholders;
};

static bool add_claim(struct claims *claims, struct claim *claim, struct error *error)
{
    const struct credential *credential = claim->credential, *first;
    struct hash_table_entry *entry = hash_table_find(&claims->variables, slice_of(credential->env));

    if (entry) {
        first = CONTAINER_OF(entry, struct claim, variable)->credential;
        return credential_shares_secret(credential, first) ||
               source_location_error(
                   credential->place, error,
                   "the credential at %s also uses %s, with another 'from', 'placeholder' or "
                   "way of minting; one variable stands for one secret",
                   source_location_format(first->place).text, credential->env);
    }
    hash_table_add(&claims->variables, &claim->variable, slice_of(credential->env));
    if (!credential->placeholder || strstr(credential->placeholder, "{random}"))
        return true;
    entry = hash_table_find(&claims->placeholders, slice_of(credential->placeholder));
    if (entry) {
        first = CONTAINER_OF(entry, struct claim, placeholder)->credential;
        return source_location_error(
            credential->place, error,
            "the credential at %s has the same placeholder; put {random} in it",
            source_location_format(first->place).text);
    }
    hash_table_add(&claims->placeholders, &claim->placeholder, slice_of(credential->placeholder));
    return true;
}

static bool check_variables(const struct policy *policy, struct error *error)
{
    VEC(struct claim) all = {0};
    struct claims claims = {0};
    bool fine = true;

    FOR_EACH (service, policy->services)
        FOR_EACH (credential, (*service)->credentials)
            if (credential->env)
                VEC_PUSH(all, (struct claim){.credential = credential});
    FOR_EACH (claim, all)
        fine = fine && add_claim(&claims, claim, error);
    hash_table_free(&claims.variables);
    hash_table_free(&claims.placeholders);
    free(all.items);
    return fine;
}

bool conflicts_check(const struct policy *policy, struct error *error)
{
    FOR_EACH (service, policy->services) {
        if (!check_client_cert(*service, error))
            return false;
        FOR_EACH (host, (*service)->hosts) {
            bool fine = check_postgres(host, error) &&
                        (!scheme_is_tunnel(host->endpoint.scheme) || check_tunnel(host, error)) &&
                        check_recipient(host, error);

            if (!fine || !check_label(host, error) || !check_covering_hosts(policy, host, error))
                return false;
        }
    }
    return check_variables(policy, error);
}
