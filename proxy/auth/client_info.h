/* Who is on a connection from a workload, and where they were going. */
#pragma once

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
        char id[TOKEN_ID_DIGITS + 1];
        time_t expiry;
        time_t issued; /* 0 if the token does not say */
        uint64_t key_hash;
    } pass;
};
