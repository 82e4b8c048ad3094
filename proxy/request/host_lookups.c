#include "request/host_lookups.h"

#include "base/pack.h"
#include "ipc/monitor_call.h"
#include "policy/decide.h"

struct host_lookup {
    struct monitor_call call;
    struct host_lookups *lookups;
    struct hostname host;
    LIST_ENTRY(host_lookup) link;
};

static bool is_spelled_out(const struct tenant *tenant, const struct hostname *host)
{
    const struct parents *parents = &tenant->parent_proxies.parents;

    FOR_EACH (route, tenant->policy->routes)
        FOR_EACH (redirect, (*route)->connect_to)
            if (hostname_equal(&redirect->to.host, host))
                return true;
    return policy_lists_exact_host(tenant->policy, host) ||
           hostname_equal(&parents->for_http.endpoint.host, host) ||
           hostname_equal(&parents->for_rest.endpoint.host, host);
}

static void on_answered(struct monitor_call *call, bool granted, struct slice addresses)
{
    struct host_lookup *lookup = CONTAINER_OF(call, struct host_lookup, call);
    struct unpacker in = {.rest = addresses};
    struct answer answer = {.problem =
                                granted ? "Domain name not found, by the host's own resolver either"
                                        : "the host's own resolver gave no answer"};

    while (granted && in.rest.len && !in.has_failed && answer.count < COUNT_OF(answer.addresses)) {
        UNPACK_VALUE(&in, answer.addresses[answer.count]);
        answer.count += !in.has_failed;
    }
    resolver_take_host_answer(lookup->lookups->resolver, &lookup->host, &answer);
    LIST_REMOVE(lookup, link);
    free(lookup);
}

static bool ask(struct host_resolver *host_resolver, const struct hostname *host)
{
    struct host_lookups *lookups = CONTAINER_OF(host_resolver, struct host_lookups, host_resolver);

    if (hostname_is_localhost(host) || !is_spelled_out(lookups->tenant, host))
        return false;

    struct host_lookup *lookup = NEW(struct host_lookup);
    AUTO_FREE char *body = mem_format("\n%s", host->text);

    *lookup = (struct host_lookup){{.answered = on_answered}, lookups, .host = *host};
    LIST_INSERT_HEAD(&lookups->pending, lookup, link);
    monitor_call_send(&lookup->call, lookups->loop, lookups->monitor_fd, MONITOR_CALL_RESOLVE,
                      slice_of(body), DIAL_MS);
    return true;
}

void host_lookups_open(struct host_lookups *lookups, const struct tenant *tenant,
                       struct resolver *resolver, struct loop *loop, int monitor_fd)
{
    *lookups = (struct host_lookups){{ask}, tenant, resolver, loop, .monitor_fd = monitor_fd};
    resolver_use_host(resolver, &lookups->host_resolver);
}

void host_lookups_close(struct host_lookups *lookups)
{
    for (struct host_lookup *lookup = LIST_FIRST(&lookups->pending), *next; lookup; lookup = next) {
        next = LIST_NEXT(lookup, link);
        monitor_call_cancel(&lookup->call);
        free(lookup);
    }
    LIST_INIT(&lookups->pending);
}
