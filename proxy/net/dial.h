/* Outgoing connections: resolve a name, check its addresses, connect to one that passed (directly
 * or through the parent proxy), and for https and postgres verify the server. Nothing else in
 * keymoat connects to a server. */
#pragma once

#include "base/failure.h"
#include "net/own_addresses.h"
#include "net/parent_proxy.h"
#include "net/resolver.h"
#include "net/stream.h"
#include "net/tls_client.h"
#include "net/verified_peer.h"

/* What all dials share. */
struct dialer {
    struct loop *loop;
    struct resolver *resolver;
    struct tls_client *tls;
    const struct parents *parents;
    struct own_addresses own;

    /* Whether localhost needs no `allow_addresses`. Only a rule that names it can allow it. */
    bool reaches_localhost;
};

struct destination {
    struct endpoint endpoint;
    const struct route *route;
    struct slice protocols; /* The ALPN list to offer, in wire format and static memory. */
    size_t rotation;        /* The index of the name's address to try first; it wraps. */
};

/* The stream and the peer belong to whoever is given this. */
struct connection {
    struct stream *stream;
    struct verified_peer *peer;
    struct address address; /* The server's, or the parent proxy's if that resolved the name. */
    size_t passed_over;     /* How many addresses came before `address` in a direct dial. */
    bool is_to_proxy;       /* There is no tunnel, so each request must name its whole URL. */
};

struct dial;

/* One of `connection` and `failure` is NULL. `dial` is freed on return. */
typedef void dial_callback(void *owner, struct dial *dial, const struct connection *connection,
                           const struct failure *failure);

/* `done` is called once, from the loop. */
MUST_USE struct dial *dial_start(struct dialer *dialer, const struct destination *destination,
                                 dial_callback *done, void *owner);

/* Give up a dial whose `done` has not been called yet. It will then not be called. */
void dial_cancel(struct dial *dial);
