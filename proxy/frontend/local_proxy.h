/* The frontend of `keymoat connect`: a plain HTTP proxy on loopback that wants no password. It
 * carries each connection to a gateway, with the token, and judges nothing. */
#pragma once

#include "frontend/acceptor.h"
#include "frontend/remote_client.h"

struct local_proxy {
    /* The caller sets these two. */
    struct remote_dialer *line;
    bool serves_any_user;

    struct acceptor acceptor;
    uint64_t quiet_until_us;
    LIST_HEAD(, local_conn) conns; /* that no gateway has taken yet */
};

/* Borrows `listener`. Of `worker`, only the loop, the counters and the count of clients are used.
 */
void local_proxy_open(struct local_proxy *proxy, struct worker_context *worker, int listener);
void local_proxy_close(struct local_proxy *proxy);
