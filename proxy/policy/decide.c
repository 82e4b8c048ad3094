#include "policy/decide.h"

#include "base/escape.h"

/* An iterator over the hosts that cover an endpoint. */
struct covering {
    const struct endpoint *endpoint;
    const struct host *pass; /* comes first, until it is NULL */
    struct host_search search;
};

static struct covering covering_start(const struct policy *policy, const struct host *pass,
                                      const struct endpoint *endpoint)
{
    if (pass && !host_names_overlap(pass, &(struct host){.endpoint = *endpoint}))
        pass = NULL;
    return (struct covering){endpoint, pass,
                             host_search_start(&policy->index, &endpoint->host, false)};
}

static const struct host *next_host(struct covering *hosts)
{
    const struct endpoint *endpoint = hosts->endpoint;

    for (const struct host *host;
         (host = hosts->pass ? STEAL(hosts->pass) : host_search_next(&hosts->search));)
        if (host->endpoint.scheme == endpoint->scheme && host->endpoint.port == endpoint->port)
            return host;
    return NULL;
}

bool service_set_add(struct service_set *set, const struct service *service)
{
    size_t at = 0;

    while (at < set->count && strcmp(set->items[at]->name, service->name) < 0)
        at++;
    if (at < set->count && set->items[at] == service)
        return true;
    if (set->count == COUNT_OF(set->items))
        return false;
    for (size_t i = set->count++; i > at; i--)
        set->items[i] = set->items[i - 1];
    set->items[at] = service;
    return true;
}

/* How a request matches the hosts of one service. */
struct match {
    /* For each method, the rule that allows it. */
    const struct rule *rules[METHODS_PER_REQUEST_MAX];
    bool follows;           /* one of the hosts is HOST_FOLLOWS */
    bool has_tried_service; /* its rules are the same for all its hosts */
};

/* `request` is NULL for a tunnel, whose only possible rule is `all`. */
static void match_host(const struct host *host, const struct request_view *request,
                       struct match *match)
{
    const struct rules *rules =
        host->kind == HOST_SERVICE_RULES ? &host->service->allow : &host->allow;

    if (host->kind == HOST_SERVICE_RULES && match->has_tried_service)
        return;
    match->has_tried_service |= host->kind == HOST_SERVICE_RULES;
    match->follows |= host->kind == HOST_FOLLOWS;
    for (size_t i = 0; i < (request ? request->method_count : 1); i++) {
        const struct rule *rule =
            request ? rules_find_allowing(rules, request->methods[i].name, request) : rules->items;

        if (!rule && request)
            rule = rules_find_allowing(&host->service->ask, request->methods[i].name, request);
        if (rule && (!match->rules[i] || strcmp(rule->text, match->rules[i]->text) < 0))
            match->rules[i] = rule;
    }
}

static bool allows(const struct match *match, const struct request_view *request)
{
    for (size_t i = 0; i < (request ? request->method_count : 1); i++)
        if (!match->rules[i])
            return false;
    return true;
}

/* When several services allow a request, it takes the route of the one with the highest priority.
 * Credentials or a client certificate count most, and then a route of the service's own. */
static int route_priority(const struct service *service)
{
    return 2 * (service->credentials.count > 0 || service->route->client_cert) +
           service->has_own_route;
}

static void apply_allow_rules(struct covering hosts, const struct request_view *request,
                              struct verdict *verdict)
{
    const struct service_set *listing = &verdict->listing;
    struct match matches[SERVICES_PER_HOST_MAX];

    memset(matches, 0, listing->count * sizeof(matches[0]));
    for (const struct host *host; (host = next_host(&hosts));)
        for (size_t i = 0; i < listing->count; i++)
            if (listing->items[i] == host->service)
                match_host(host, request, &matches[i]);

    for (size_t i = 0; i < listing->count; i++) {
        if (allows(&matches[i], request) &&
            (!verdict->allow ||
             route_priority(listing->items[i]) > route_priority(verdict->service))) {
            verdict->allow = true;
            verdict->service = verdict->router = listing->items[i];
            verdict->rule = matches[i].rules[0];
        }
    }
    for (size_t i = 0; verdict->allow && i < listing->count; i++)
        if (matches[i].follows || allows(&matches[i], request))
            verdict->allowing.items[verdict->allowing.count++] = listing->items[i];
    verdict->reason = verdict->allow ? REASON_NONE : REASON_REQUEST_NOT_ALLOWED;
}

static bool apply_deny_rules(const struct request_view *request, struct verdict *verdict)
{
    FOR_EACH (service, verdict->listing) {
        verdict->rule = rules_find_denying(&(*service)->deny, request);
        if (verdict->rule) {
            verdict->reason = REASON_DENIED_BY_RULE;
            verdict->service = *service;
            return true;
        }
    }
    return false;
}

/* Hold an allowed request for approval if an `ask` rule matches under any reading, as a `deny` rule
 * would. To permit a request, an `ask` rule must match strictly, as an `allow` rule must. */
static void apply_ask_rules(const struct request_view *request, struct verdict *verdict)
{
    FOR_EACH (service, verdict->listing) {
        const struct rule *rule =
            verdict->allow ? rules_find_denying(&(*service)->ask, request) : NULL;

        if (rule) {
            verdict->allow = false;
            verdict->asks = true;
            verdict->reason = REASON_APPROVAL_REFUSED;
            verdict->service = *service;
            verdict->rule = rule;
        }
    }
}

static void apply_forge_rules(const struct request_view *request, struct verdict *verdict)
{
    FOR_EACH (service, verdict->listing) {
        FOR_EACH (rule, (*service)->content) {
            struct forge_target target;

            if (rule->kind != CONTENT_FORGE || !verdict->allow)
                continue;
            forge_find_target(&rule->forge, request, &target);

            const char *objection = forge_objection(&rule->forge, &target);

            if (objection)
                *verdict = (struct verdict){.reason = REASON_DENIED_BY_RULE,
                                            .detail = objection,
                                            .service = *service,
                                            .rule = &rule->label,
                                            .listing = verdict->listing};
        }
    }
}

/* A verdict that denies, with `listing` filled in. */
static struct verdict initial_verdict(const struct policy *policy, struct covering hosts)
{
    struct verdict verdict = {.reason = REASON_HOST_NOT_ALLOWED};

    for (const struct host *host; (host = next_host(&hosts));)
        if (!service_set_add(&verdict.listing, host->service))
            abort(); /* loading refuses such a policy; to go on would skip a service's denials */
    if (verdict.listing.count == 0 && policy_lists_host(policy, &hosts.endpoint->host))
        verdict.detail = "that name is listed, but with another scheme or port";
    return verdict;
}

static bool is_utf8(struct slice text)
{
    while (text.len)
        if (utf8_take(&text) < 0)
            return false;
    return true;
}

/* Under --learn, allow a request to an unlisted host. The learner is in neither of the verdict's
 * sets, so no credential is sent. It allows only what the log can describe, since the new policy is
 * made from the log. */
static void apply_learning(const struct policy *policy, const struct endpoint *endpoint,
                           const struct http_head *head, const struct request_view *request,
                           struct verdict *verdict)
{
    if (endpoint->host.is_address)
        verdict->detail = "--learn lets names through, and not addresses";
    else if (hostname_means_localhost(&endpoint->host))
        verdict->detail = "--learn does not let localhost through";
    else if (request->method_count > 1U + request_implies_post(head))
        verdict->detail = "--learn does not let through a request that overrides its method";
    else if (!is_utf8(request->path.raw))
        verdict->detail = "--learn does not let through a path that is not UTF-8";
    else
        *verdict = (struct verdict){
            .allow = true, .service = policy->unlisted, .router = policy->unlisted};
}

/* Under --ask, hold a request to an unlisted host. No credential is sent, as above. A name's
 * addresses are checked when it is dialled; what is not public by its spelling is not asked about.
 */
static void apply_asking(const struct policy *policy, const struct endpoint *endpoint,
                         struct verdict *verdict)
{
    if (endpoint->host.is_address || !strchr(endpoint->host.text, '.') ||
        hostname_means_localhost(&endpoint->host))
        verdict->detail = "--ask holds only requests to public names";
    else
        *verdict = (struct verdict){.asks = true,
                                    .reason = REASON_APPROVAL_REFUSED,
                                    .service = policy->unlisted,
                                    .rule = policy->unlisted->ask.items,
                                    .router = policy->unlisted};
}

/* A rule that is added to a live run takes nothing away from what --learn or --ask would do. */
static bool is_unlisted(const struct policy *policy, const struct hostname *name)
{
    struct host_search search = host_search_start(&policy->index, name, false);

    for (const struct host *host; (host = host_search_next(&search));)
        if (!host->is_added)
            return false;
    return true;
}

/* Why a request that looks as if it were allowed is not; or NULL. */
static const char *explain_denial(const struct verdict *verdict, const struct http_head *head,
                                  const struct request_view *request)
{
    bool is_secret_alone = verdict->reason == REASON_REQUEST_NOT_ALLOWED;

    if (head->upgrade.len)
        return "a WebSocket counts as POST too, and each method must be allowed";
    if (request_implies_post(head))
        return "a GET or HEAD with a body counts as POST too, and each method must be allowed";
    if (request->method_count > 1)
        return "the request overrides its method, and each method must be allowed";
    FOR_EACH (service, verdict->listing)
        is_secret_alone &= (*service)->is_follower;
    return is_secret_alone ? "--secret by itself allows only GET and HEAD" : NULL;
}

/* A tenant writes both its rules and its requests, and judging holds up the whole loop. A `deny`
 * rule reads the path once for each combination of its quirks. */
static bool is_too_costly(const struct policy *policy, const struct path *path)
{
    return policy->tenant_width && (policy->tenant_width * path->raw.len
                                    << __builtin_popcount(path->quirks)) > TENANT_PATH_STEPS_MAX;
}

struct verdict policy_decide_with(const struct policy *policy, const struct session_values *session,
                                  const struct host *pass, const struct endpoint *endpoint,
                                  const struct http_head *head)
{
    struct covering hosts = covering_start(policy, pass, endpoint);
    struct verdict verdict = initial_verdict(policy, hosts);
    struct request_view request;
    struct objection objection = request_view_init(&request, head);

    request.session = session;
    if (objection.reason != REASON_NONE) {
        verdict.reason = objection.reason;
        verdict.detail = objection.detail;
    } else if (verdict.listing.count && is_too_costly(policy, &request.path)) {
        verdict.reason = REASON_TOO_LARGE;
        verdict.detail = "the path is too long for a policy with so many wildcards";
    } else if (verdict.listing.count) {
        if (!apply_deny_rules(&request, &verdict))
            apply_allow_rules(hosts, &request, &verdict);
        if (!verdict.allow)
            verdict.detail = explain_denial(&verdict, head, &request);
        apply_forge_rules(&request, &verdict);
        apply_ask_rules(&request, &verdict);
    }
    if (policy->unlisted && reason_wants_allow(verdict.reason) &&
        is_unlisted(policy, &endpoint->host)) {
        if (policy->unlisted->ask.count)
            apply_asking(policy, endpoint, &verdict);
        else
            apply_learning(policy, endpoint, head, &request, &verdict);
    }
    request_view_list_added(&request, &verdict.added_methods);
    return verdict;
}

struct verdict policy_decide(const struct policy *policy, const struct endpoint *endpoint,
                             const struct http_head *head)
{
    return policy_decide_with(policy, NULL, NULL, endpoint, head);
}

struct verdict policy_decide_tunnel(const struct policy *policy, const struct endpoint *endpoint)
{
    struct covering hosts = covering_start(policy, NULL, endpoint);
    struct verdict verdict = initial_verdict(policy, hosts);

    if (verdict.listing.count && scheme_is_tunnel(endpoint->scheme))
        apply_allow_rules(hosts, NULL, &verdict);
    return verdict;
}

struct verdict policy_decide_test(const struct policy *policy, const struct test_request *request)
{
    if (!request->method)
        return policy_decide_tunnel(policy, &request->endpoint);

    struct http_head head = test_request_head(request);

    return policy_decide(policy, &request->endpoint, &head);
}

bool policy_lists_host(const struct policy *policy, const struct hostname *host)
{
    struct host_search search = host_search_start(&policy->index, host, false);

    return host_search_next(&search) != NULL;
}

bool policy_lists_exact_host(const struct policy *policy, const struct hostname *host)
{
    struct host_search search = host_search_start(&policy->index, host, false);

    for (const struct host *listed; (listed = host_search_next(&search));)
        if (!listed->is_wildcard)
            return true;
    return false;
}

bool policy_lists_stream_host(const struct policy *policy, const struct hostname *host)
{
    struct host_search search = host_search_start(&policy->index, host, false);

    for (const struct host *listed; (listed = host_search_next(&search));)
        if (scheme_goes_by_address(listed->endpoint.scheme))
            return true;
    return false;
}

bool policy_lists_port(const struct policy *policy, uint16_t port)
{
    return host_index_has_port(&policy->index, port);
}

const struct service *verdict_service_to_extend(const struct verdict *verdict)
{
    const struct service *best = NULL;

    FOR_EACH (service, verdict->listing)
        if (route_priority(*service) > (best ? route_priority(best) : 0))
            best = *service;
    return best;
}

void policy_add_allow_hint(struct buf *out, const struct service *service,
                           const struct endpoint *endpoint, const struct http_head *head)
{
    struct request_view request;

    if (head && request_view_init(&request, head).reason != REASON_NONE)
        return;
    if (service)
        buf_format(out, "%s: ", service->name);
    for (size_t i = 0; head && i < request.method_count; i++)
        buf_format(out, "%s%c", request.methods[i].name, i + 1 < request.method_count ? ',' : ' ');
    endpoint_add_text(out, endpoint);
    if (head)
        glob_add_literal(out, path_reading_slice(&request.path.plain));
}
