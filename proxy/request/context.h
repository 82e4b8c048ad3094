/* What every connection in a worker shares. */
#pragma once

#include <sys/queue.h>

#include "auth/client_auth.h"
#include "auth/client_limits.h"
#include "conn/tls_server.h"
#include "dns/responder.h"
#include "fairness/fairness.h"
#include "ipc/counters.h"
#include "request/active_tenant.h"
#include "request/audit_batch.h"
#include "store/worker_store.h"

struct worker_context {
    struct loop loop;
    struct active_tenants tenants;
    struct dns_responder *names;
    struct dns_server *dns_server;
    struct tls_server *tls_server;
    struct audit_batch audit_batch;
    struct counters *counters;
    struct client_auth client_auth;
    LIST_HEAD(, token_wait) awaiting_keys;
    SSL_CTX *gateway_tls;                  /* for the proxy port; or NULL */
    struct remote_forward *remote_forward; /* under --remote; or NULL */
    const struct policy *listed_hosts;     /* under --remote, the gateway's hosts */
    int denials_file;                      /* or -1 */
    int inside_sockets;                    /* for published ports */

    struct worker_store store;
    unsigned ask_timeout_ms;
    LIST_HEAD(, approval) approvals;
    LIST_HEAD(, offer) offers; /* the newest first */
    struct strings declined;   /* the topics of those that were answered with no */
    LIST_HEAD(, transaction) transactions;
    uint64_t last_result_us;   /* when one of them last ended */
    uint64_t last_accept_us;   /* when a client last connected */
    uint64_t drain_halfway_us; /* after this, a long answer that began might not end in time */
    struct client_limits client_limits;
    struct fairness fairness;
    size_t client_count, client_limit, admin_count, port_forward_count, names_recorded;
    size_t scan_warnings;
    size_t unready_frontends; /* frontends that are open, but not yet connected */
    bool has_metrics;         /* by tenant: it is a gateway, with an admin address */
    bool draining; /* what is under way may finish, and clients are asked to go elsewhere */
};

/* The active tenant that judges this caller now, or NULL if it has been removed or does not take
 * the caller's token. */
static inline struct active_tenant *context_find_tenant(const struct worker_context *worker,
                                                        const struct client_info *caller)
{
    if (client_auth_refusal(&worker->client_auth, caller))
        return NULL;

    struct active_tenant *active = active_tenants_find(&worker->tenants, caller->policy);

    return active && !session_rules_check(&active->tenant->policy->session, &caller->session)
               ? active
               : NULL;
}

/* Why there is none. It lasts until the loop's next turn. */
static inline const char *context_refusal(const struct worker_context *worker,
                                          const struct client_info *caller)
{
    const char *refusal = client_auth_refusal(&worker->client_auth, caller);
    const struct active_tenant *active = active_tenants_find(&worker->tenants, caller->policy);

    if (refusal)
        return refusal;
    return active ? session_rules_check(&active->tenant->policy->session, &caller->session)
                  : "its token is for a policy that is not served here: the name is wrong, or its "
                    "file does not load";
}

/* Whether this caller would do better on a new connection. */
static inline bool context_wants_reconnect(const struct worker_context *worker,
                                           const struct client_info *caller)
{
    return worker->draining || (caller->retire_us && clock_us() >= caller->retire_us) ||
           !context_find_tenant(worker, caller);
}
