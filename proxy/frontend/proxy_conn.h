/* A connection to the proxy port, from accept to close. For proxy_port.c and proxy_opening.c. */
#pragma once

#include "frontend/acceptor.h"
#include "frontend/proxy_port.h"
#include "frontend/socks_client.h"
#include "frontend/token_wait.h"
#include "http/h1_read.h"

struct proxy_port {
    struct acceptor acceptor;
    const struct proxy_port_options *setting;
    struct event expiry_check;
    size_t unauthenticated_limit;
    size_t users; /* its proxy connections, and the frontend while that is open */

    uint64_t minute; /* in which `refusals` were recorded */
    unsigned refusals;
    bool has_named_plain_socks;
};

struct proxy_conn {
    struct proxy_port *proxy_port;
    struct worker_context *worker;
    struct stream *stream;
    enum {
        AT_PROXY_HEADER,
        AT_FIRST_BYTE,
        IN_SOCKS,
        IN_HTTP
    } phase;
    struct socks_client *socks; /* during its handshake */
    struct h1_reader reader;
    struct address from;
    bool is_stranger; /* it is not known to come from the one user who is served */
    struct unauthenticated unauthenticated;
    struct share *share;
    struct token_wait wait;
};

/* The stream's first handler. It serves all the phases, so that one deadline covers them. */
stream_handler proxy_conn_open;

/* The handler in the phase IN_HTTP. */
stream_handler proxy_conn_read_http;

/* It sets `caller->peer` too. */
socks_identify proxy_conn_identify;

/* False if the caller has used up its share of connections. */
MUST_USE bool proxy_conn_take_share(struct proxy_conn *proxy_conn,
                                    const struct client_info *caller);

/* Record and count it. */
void proxy_conn_note_refusal(struct proxy_conn *proxy_conn, const struct client_info *caller,
                             enum reason reason);
