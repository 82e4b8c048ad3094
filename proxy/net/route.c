#include "net/route.h"

/* Of two entries that match one destination, the one with the higher rank is more specific. */
static unsigned rank(const struct redirect *redirect)
{
    const struct host_pattern *from = &redirect->from;

    /* A name is longer than any wildcard's suffix that covers it. */
    return (unsigned)redirect->is_services_own << 9 | (unsigned)from->host.len << 1 |
           (from->port != 0);
}

bool route_redirect(const struct route *route, struct endpoint *endpoint)
{
    const struct redirect *best = NULL;

    FOR_EACH (redirect, route->connect_to)
        if (host_pattern_matches(&redirect->from, &endpoint->host, endpoint->port) &&
            (!best || rank(redirect) > rank(best)))
            best = redirect;
    if (!best)
        return false;
    endpoint->host = best->to.host;
    if (best->to.port)
        endpoint->port = best->to.port;
    return true;
}

void route_extend(struct route *route, const struct route *more)
{
    FOR_EACH (file, more->ca_files)
        if (!strings_contain(&route->ca_files, *file))
            strings_add(&route->ca_files, *file);
    FOR_EACH (range, more->allow_addresses)
        VEC_PUSH(route->allow_addresses, *range);
    FOR_EACH (redirect, more->connect_to)
        VEC_PUSH(route->connect_to, *redirect);
    if (more->client_cert) {
        route->client_cert = mem_strdup(more->client_cert);
        route->client_key = mem_strdup(more->client_key);
    }
}

void route_clear(struct route *route)
{
    strings_free(&route->ca_files);
    free(route->allow_addresses.items);
    free(route->connect_to.items);
    free(route->client_cert);
    free(route->client_key);
}
