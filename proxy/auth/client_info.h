/* Who is on a connection from a workload, and where they were going. */
#pragma once

#include "audit/caller.h"
#include "auth/token.h"
#include "base/endpoint.h"
#include "policy/session_values.h"

struct client_info {
    /* Where the client connected to. Under TLS the host is the server name, and every request must
     * match it. In the clear, only the port must match. */
    struct endpoint dialled;

    /* It was brought here unasked, so `dialled` may be a proxy that the client's settings name. */
    bool is_redirected;

    bool is_bound; /* it asked a proxy for `target`, and may name no other host */
    struct hostname target;

    char policy[CALLER_NAME_MAX + 1]; /* its tenant's name; empty if there is only one */
    char client[CLIENT_NAME_MAX + 1]; /* for the log; may be empty */
    struct session_values session;

    /* The token that vouches for those three. Zeroed if there is none. */
    struct {
        char id[TOKEN_ID_DIGITS + 1], issuer[TOKEN_ID_DIGITS + 1];
        time_t expiry;
        uint64_t voucher; /* stands for the key that signed it, and any entry of `admit` */
    } pass;

    uint64_t retire_us;       /* from when its connection is not to be used again; or 0 */
    struct address_text peer; /* where it reached the proxy port from; or empty */
};

/* What a client's limits, budgets and approvals go by. Two issuers may each give out one name, and
 * neither must be able to speak for the other's client. */
struct client_key {
    char text[CALLER_NAME_MAX + CLIENT_NAME_MAX + TOKEN_ID_DIGITS + 3]; /* POLICY~CLIENT~ISSUER */
};

static inline void client_key_of(const struct client_info *caller, struct client_key *key)
{
    char *end = stpcpy(stpcpy(stpcpy(key->text, caller->policy), "~"), caller->client);

    stpcpy(stpcpy(end, "~"), caller->pass.issuer);
}

/* For the log. It borrows from `caller`, and is NULL if that is nobody's but the run's own. */
static inline const struct audit_caller *audit_caller_of(const struct client_info *caller,
                                                         struct audit_caller *room)
{
    if (!caller->client[0] && !caller->peer.text[0])
        return NULL;
    *room = (struct audit_caller){caller->policy, caller->client, caller->pass.id,
                                  caller->peer.text, session_values_all(&caller->session)};
    return room;
}
