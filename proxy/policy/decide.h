/* Judging traffic by a policy. Pure: no I/O and no allocation. Results borrow from the policy. */
#pragma once

#include "base/reason.h"
#include "http/message.h"
#include "policy/policy.h"

/* Services, in order of name, so that the order in which they were written never matters. */
struct service_set {
    const struct service *items[SERVICES_PER_HOST_MAX];
    size_t count;
};

/* False if the set is full. */
MUST_USE bool service_set_add(struct service_set *set, const struct service *service);

/* Zeroed, it denies. */
struct verdict {
    bool allow;
    enum reason reason;            /* why it is not allowed */
    const char *detail;            /* static text that says more, or NULL */
    const struct service *service; /* the service that decided, or NULL */
    const struct rule *rule;       /* the rule that decided, or NULL */
    struct service_set listing;    /* the services that list the endpoint */
    struct service_set allowing;   /* the services that allow it; empty unless `allow` or `asks` */
    bool asks;                     /* `rule` lets it pass only if a person approves */
    const struct service *router;  /* whose route it takes, once it is allowed or approved */
    struct added_methods added_methods;
};

/* Judge a request by its method, its target and whatever adds a method (request.h). */
MUST_USE struct verdict policy_decide(const struct policy *policy, const struct endpoint *endpoint,
                                      const struct http_head *head);

/* The same for a session, and as though the policy also had the host `pass`. Either may be NULL. */
MUST_USE struct verdict policy_decide_with(const struct policy *policy,
                                           const struct session_values *session,
                                           const struct host *pass, const struct endpoint *endpoint,
                                           const struct http_head *head);

/* Judge a tls://, tcp:// or postgres:// connection. */
MUST_USE struct verdict policy_decide_tunnel(const struct policy *policy,
                                             const struct endpoint *endpoint);

/* Judge a test request, as a request or as a tunnel. */
MUST_USE struct verdict policy_decide_test(const struct policy *policy,
                                           const struct test_request *request);

/* Whether any service lists this host, under any scheme. */
bool policy_lists_host(const struct policy *policy, const struct hostname *host);

/* Whether any service lists this host by name, and not only by a wildcard. */
bool policy_lists_exact_host(const struct policy *policy, const struct hostname *host);

/* Whether any service lists this host under tcp:// or postgres://. */
bool policy_lists_stream_host(const struct policy *policy, const struct hostname *host);

/* Whether any service lists this port for a scheme in which the client speaks first. */
bool policy_lists_port(const struct policy *policy, uint16_t port);

/* The service that a hint should name, so that the request keeps that service's credential and
 * route. NULL if no service that lists the host has either. */
const struct service *verdict_service_to_extend(const struct verdict *verdict);

/* Append the argument of an --allow that permits just this request, unquoted. `service` is the one
 * whose credential should apply, or NULL; `head` is NULL for a tunnel. Allocates. Appends
 * nothing for a request that is refused whatever the policy says. */
void policy_add_allow_hint(struct buf *out, const struct service *service,
                           const struct endpoint *endpoint, const struct http_head *head);
