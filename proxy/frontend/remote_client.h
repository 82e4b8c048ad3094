/* A gateway on another machine, as its client sees it: one or more URLs, each with one or more
 * addresses, any of which will do. A call tries them in turn until one answers, and for long enough
 * to ride out a restart. */
#pragma once

#include "frontend/client_config.h"
#include "frontend/remote_token.h"
#include "http/h1_read.h"
#include "net/dial.h"

/* Zeroed, there is none. run/remote_setup.h fills it in. */
struct remote {
    VEC(struct endpoint) urls;
    struct route_files ca_files; /* those of `upstream`, and --remote-ca */
    struct remote_token token;
    unsigned first_turn;

    struct client_config client_config; /* a worker is sent only its `hosts` */
};

bool remote_is_loopback(const struct hostname *host);

/* The gateway's CA, to be trusted. For authority_free(). */
MUST_USE struct authority *remote_authority(const struct remote *remote);

/* What it means that a gateway has answered CONNECT with this status, which is not 200. */
const struct failure *remote_refusal(unsigned status);

/* A policy that only lists the gateway's hosts, for answering DNS. It judges nothing. */
MUST_USE struct policy *remote_list_hosts(const struct remote *remote, struct error *error);

/* For a worker. */
void remote_pack(struct buf *out, const struct remote *remote);
void remote_unpack(struct unpacker *in, struct remote *remote);
void remote_free(struct remote *remote);

/* What all calls to the gateway share. */
struct remote_dialer {
    const struct remote *remote;
    struct route route;
    struct parents parents;
    struct dialer dialer;
    struct secret_text token; /* the newest that has been read */
    unsigned turn;            /* picks the URL and the address that last answered */
};

/* `tenant` is this machine's, and says which resolver and parent proxy to use. Borrows both. */
void remote_dialer_open(struct remote_dialer *line, const struct remote *remote,
                        const struct tenant *tenant, struct loop *loop);

/* No call may be under way. */
void remote_dialer_close(struct remote_dialer *line);

/* The caller embeds one, and sets the first five members. */
struct remote_call {
    struct remote_dialer *line;
    struct endpoint target; /* what to CONNECT to; with no host, the client config is fetched */

    /* One of these is called, once, from the loop. The stream is the callee's. */
    void (*answered)(struct remote_call *call, struct stream *stream, const struct http_head *head);
    void (*failed)(struct remote_call *call, const struct failure *last);
    bool is_redirected; /* see PROXY_PORT_REDIRECTED */

    struct h1_reader reader;
    unsigned turn, attempts;
    uint64_t give_up_us;
    bool is_pausing;          /* `deadline` is for the next attempt */
    bool has_awaited_renewal; /* its token has been refused once */
    struct dial *dial;
    struct stream *stream;
    struct event deadline;
};

void remote_call_start(struct remote_call *call);

/* Harmless if the call has ended. */
void remote_call_cancel(struct remote_call *call);

/* The URL that was tried last. */
const struct endpoint *remote_call_url(const struct remote_call *call);
