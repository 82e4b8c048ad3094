#include "request/decision.h"

#include "creds/postgres_password.h"

static bool refuse(struct decision *decision, enum reason reason, const char *detail)
{
    decision->reason = reason;
    decision->detail = detail;
    return false;
}

/* Name the endpoint as well as can be, for the log's sake even if the request is refused. */
static bool identify(const struct endpoint *dialled, const struct http_head *head,
                     struct decision *decision)
{
    struct endpoint *named = &decision->endpoint;
    bool is_valid = endpoint_parse(dialled->scheme, head->authority, named);

    if (!is_valid) {
        *named = *dialled;
        return refuse(decision, REASON_BAD_REQUEST,
                      head->authority.len ? "Host is not a valid host name" : "Host is missing");
    }
    if (head->scheme.len && !slice_equal_nocase(head->scheme, slice_of(scheme_name(named->scheme))))
        return refuse(decision, REASON_NAME_MISMATCH, "the URL's scheme is not the connection's");
    if (named->port != dialled->port)
        return refuse(decision, REASON_NAME_MISMATCH, "Host's port is not the one dialled");
    if (dialled->scheme == SCHEME_HTTPS && !hostname_equal(&named->host, &dialled->host))
        return refuse(decision, REASON_NAME_MISMATCH, "Host is not the TLS server name");
    return true;
}

/* An --allow is suggested within a service only if that service lists the host already. Otherwise
 * the suggestion would be to send its secret wherever the workload likes. */
static void suggest_allow(const struct verdict *verdict, struct decision *decision)
{
    if (decision->reason == REASON_MISPLACED_CREDENTIAL) {
        for (size_t i = 0; i < verdict->listing.count; i++)
            if (verdict->listing.items[i] == decision->plan.service)
                decision->allow_within = decision->plan.service;
        decision->allow_would_help = decision->allow_within != NULL;
    } else if (reason_wants_allow(decision->reason)) {
        decision->allow_within = verdict_service_to_extend(verdict);
        decision->allow_would_help = true;
    }
}

void decide_request(const struct policy *policy, const struct keyring *keyring,
                    const struct session_values *session, const struct host *pass,
                    const struct endpoint *dialled, const struct http_head *head,
                    struct decision *decision)
{
    *decision = (struct decision){0};
    if (!identify(dialled, head, decision))
        return;

    struct verdict verdict = policy_decide_with(policy, session, pass, &decision->endpoint, head);

    decision->reason = verdict.reason;
    decision->detail = verdict.detail;
    decision->service = verdict.service;
    decision->rule = verdict.rule;
    decision->listing = verdict.listing;
    decision->added_methods = verdict.added_methods;
    if (verdict.asks) {
        decision->asker = verdict.service;
        decision->question = verdict.rule;
        decision->is_unlisted = verdict.service == policy->unlisted;
        decision->service = verdict.router;
    }
    if (verdict.allow || verdict.asks) {
        decision->plan = swap_prepare(keyring, &verdict, &decision->endpoint, head);
        decision->reason = decision->plan.refusal;
        decision->allow = decision->plan.refusal == REASON_NONE;
        if (decision->plan.detail)
            decision->detail = decision->plan.detail;
    }
    if (!decision->allow) {
        suggest_allow(&verdict, decision);
    } else if (decision->plan.service && decision->plan.service != verdict.router &&
               !decision->plan.service->is_follower) {
        /* A secret travels by its own service's route: no other's CA may vouch for the server. */
        decision->service = decision->plan.service;
        decision->rule = NULL;
    }
}

/* A tunnel may not overlap an inspected host, so there it is not suggested. */
static bool is_inspected(const struct policy *policy, const struct endpoint *endpoint)
{
    const struct http_head probe = {.method = S("GET"), .target = S("/")};
    struct endpoint https = *endpoint, http = *endpoint;

    https.scheme = SCHEME_HTTPS;
    http.scheme = SCHEME_HTTP;
    return policy_decide(policy, &https, &probe).listing.count ||
           policy_decide(policy, &http, &probe).listing.count;
}

void decide_tunnel(const struct policy *policy, const struct endpoint *dialled,
                   const struct failure *fault, struct decision *decision)
{
    struct verdict verdict =
        fault ? (struct verdict){.reason = fault->reason, .detail = fault->detail}
              : policy_decide_tunnel(policy, dialled);

    *decision = (struct decision){
        .allow = verdict.allow,
        .reason = verdict.reason,
        .detail = verdict.detail,
        .endpoint = *dialled,
        .service = verdict.service,
        .rule = verdict.rule,
        .listing = verdict.listing,
        .allow_would_help =
            verdict.reason == REASON_HOST_NOT_ALLOWED && !is_inspected(policy, dialled),
    };
}

void decide_postgres(const struct policy *policy, const struct keyring *keyring,
                     const struct session_values *session, const struct endpoint *dialled,
                     const struct postgres_request *request, struct decision *decision)
{
    const struct verdict verdict = policy_decide_tunnel(policy, dialled);

    decide_tunnel(policy, dialled, NULL, decision);
    decision->allow_would_help = false; /* an --allow brings no credential */
    if (!decision->allow || request->is_own_key)
        return;
    if (request->cancels || request->objection) {
        decision->allow =
            refuse(decision, REASON_LOGIN_NOT_ALLOWED,
                   request->cancels ? "it would cancel a query on no connection of this client's"
                                    : request->objection);
        return;
    }
    decision->plan = postgres_password_plan(keyring, &verdict, dialled, session, request);
    if (decision->plan.refusal != REASON_NONE) {
        decision->allow = refuse(decision, decision->plan.refusal, decision->plan.detail);
    } else if (decision->plan.service != verdict.service) {
        /* As for a request, the secret travels by its own service's route. */
        decision->service = decision->plan.service;
        decision->rule = NULL;
    }
}

void decide_target(const struct hostname *target, struct decision *decision)
{
    if (hostname_equal(target, &decision->endpoint.host))
        return;
    *decision = (struct decision){.endpoint = decision->endpoint};
    refuse(decision, REASON_NAME_MISMATCH, "it is not the host that CONNECT named");
}

void decide_fault(const struct endpoint *dialled, const struct http_head *head,
                  const struct failure *fault, struct decision *decision)
{
    *decision = (struct decision){.endpoint = *dialled};
    if (head)
        identify(dialled, head, decision);
    refuse(decision, fault->reason, fault->detail);
}
