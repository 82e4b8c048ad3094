/* The frontend of `serve --listen`: an ordinary HTTP or SOCKS5 proxy, at which a client says who it
 * is and where it is going. */
#pragma once

#include "auth/client_info.h"
#include "frontend/frontend.h"
#include "http/message.h"

/* On a CONNECT: the client asked no proxy, but was redirected on its way there. So it never named
 * the target, if that is an address. */
#define PROXY_PORT_REDIRECTED "Keymoat-Redirected"

/* On a CONNECT: the client expects a newer token, and would show that on its next connection. */
#define PROXY_PORT_RENEWS "Keymoat-Renews"

/* The answer to CONNECT. It is sent even if nothing is allowed: clients show why a request failed,
 * but not why a CONNECT did. */
#define PROXY_PORT_CONNECTED "HTTP/1.1 200 Connection established\r\n\r\n"

#define PROXY_PORT_BAD_TARGET "the target is neither HOST:PORT nor an HTTP URL"

/* Point `caller` at the target of a CONNECT or of a whole URL. False if that is not valid. A
 * request for a path has no target, and changes nothing. */
MUST_USE bool proxy_port_find_target(const struct http_head *request, struct client_info *caller);

struct proxy_port_options {
    int listener;
    int diag;               /* for peer_user.h, if only this user is served; otherwise -1 */
    struct buf root;        /* the CA's certificate, as PEM */
    size_t share_limit;     /* see client_limits.h; 0 for the default */
    bool takes_plain_socks; /* outside its TLS, if it has that */
    struct address_ranges balancers; /* which start each connection with a PROXY header */
};

/* Borrows `setting`. */
struct frontend proxy_port_frontend(const struct proxy_port_options *setting);
