#include "logs/query.h"

#include <time.h>

#include "base/date.h"
#include "base/resource_limits.h"

bool log_query_add_host(struct log_query *query, struct slice text, struct error *error)
{
    struct host host = {0};

    host.is_wildcard = slice_skip(&text, S("*."));
    if (!hostname_parse(text, &host.endpoint.host))
        return error_set(error, "--host takes a name with no scheme, port or path, such as "
                                "api.example.com or '*.example.com'");
    VEC_PUSH(query->hosts, host);
    return true;
}

static bool parse_local_date(struct slice text, time_t *when)
{
    AUTO_FREE char *midnight = mem_format("%.*sT00:00:00Z", SLICE_ARG(text));
    struct tm date;

    if (!date_parse(slice_of(midnight), when) || !gmtime_r(when, &date))
        return false;
    date.tm_isdst = -1;
    *when = mktime(&date);
    return true;
}

bool log_query_set_since(struct log_query *query, struct slice text, time_t now,
                         struct error *error)
{
    uint64_t ago_ms;
    time_t when;

    if (resource_parse(RESOURCE_TIMEOUT, text, &ago_ms, error))
        when = now - (time_t)(ago_ms / 1000);
    else if (!date_parse(text, &when) && !parse_local_date(text, &when))
        return error_set(error, "--since takes a time ago, a date or a moment, such as 10m, "
                                "2030-01-02 or 2030-01-02T03:04:05Z");
    query->since_us = when > 0 ? (uint64_t)when * 1000000 : 0;
    return true;
}

static bool covers(const struct host *host, struct slice name)
{
    struct slice wanted = hostname_slice(&host->endpoint.host);

    if (!host->is_wildcard)
        return slice_equal(name, wanted);
    return name.len > wanted.len && slice_ends(name, wanted) &&
           name.ptr[name.len - wanted.len - 1] == '.';
}

static bool has_text(const struct entry *entry, const char *name, const char *wanted)
{
    return !wanted || slice_equal(entry_text(entry, name), slice_of(wanted));
}

bool log_query_passes(const struct log_query *query, const struct entry *entry)
{
    if (entry->time_us < query->since_us || !has_text(entry, "policy", query->policy) ||
        !has_text(entry, "client", query->client) ||
        (query->only_denied && entry->outcome != OUTCOME_DENIED))
        return false;
    FOR_EACH (host, query->hosts)
        if (covers(host,
                   entry_text(entry, entry_is(entry, "dns") || entry_is(entry, "lookup") ? "name"
                                                                                         : "host")))
            return true;
    return query->hosts.count == 0;
}

void log_query_free(struct log_query *query)
{
    free(query->hosts.items);
}
