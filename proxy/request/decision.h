/* What the policy says of a request's head: the validated name of its server, the verdict of the
 * rules, and the credentials to use. These functions do no I/O. */
#pragma once

#include "audit/record.h"
#include "base/failure.h"
#include "creds/swap.h"
#include "postgres/startup.h"

/* Borrows from the policy and the keyring, and not from the request. Zeroed, it denies. */
struct decision {
    bool allow;
    enum reason reason; /* why not */
    const char *detail; /* static text that says more, or NULL */

    struct endpoint endpoint;
    const struct service *service; /* if allowed, the one whose route is to be taken */
    const struct rule *rule;
    struct swap_plan plan;
    struct service_set listing; /* the services whose budgets and content rules apply */

    struct added_methods added_methods;

    /* The `ask` rule that matches, and its service. If there is one, `allow` holds only once a
     * person has agreed. */
    const struct service *asker;
    const struct rule *question;
    bool is_unlisted; /* it is --ask that holds it */

    bool allow_would_help;              /* one more --allow would let it through */
    const struct service *allow_within; /* the service that this --allow must name, or NULL */
};

/* Whether an --allow would spare it a refusal, or being held by --ask. */
static inline bool decision_lacks_rule(const struct decision *decision)
{
    return decision->allow ? decision->is_unlisted
                           : decision->allow_would_help && reason_wants_allow(decision->reason);
}

/* `session` and `pass` are as for policy_decide_with(), and `dialled` as in client_info.h. */
void decide_request(const struct policy *policy, const struct keyring *keyring,
                    const struct session_values *session, const struct host *pass,
                    const struct endpoint *dialled, const struct http_head *head,
                    struct decision *decision);

/* Judge a connection as a whole. With a `fault`, it is refused for that. */
void decide_tunnel(const struct policy *policy, const struct endpoint *dialled,
                   const struct failure *fault, struct decision *decision);

/* Judge a PostgreSQL client's login, or its request to cancel a query. */
void decide_postgres(const struct policy *policy, const struct keyring *keyring,
                     const struct session_values *session, const struct endpoint *dialled,
                     const struct postgres_request *request, struct decision *decision);

/* Turn the decision into a refusal unless its host is `target`, the host that CONNECT named. */
void decide_target(const struct hostname *target, struct decision *decision);

/* Refuse for `fault`, whose text is static. `head` is as much as was understood, or NULL. */
void decide_fault(const struct endpoint *dialled, const struct http_head *head,
                  const struct failure *fault, struct decision *decision);
