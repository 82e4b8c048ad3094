/* TLS towards the workload, under the name that it asked for. */
#pragma once

#include "ca/leaf_cache.h"

struct tls_server;

/* Borrows what authority_pack() made. */
MUST_USE struct tls_server *tls_server_new(struct slice packed_authority);
void tls_server_free(struct tls_server *server);

/* NULL if no certificate could be made. */
MUST_USE SSL *tls_server_session(struct tls_server *server, const struct hostname *host);

/* Have a session accept these by ALPN, in place of HTTP. They are in wire format, and static. */
void tls_server_speak(SSL *tls, const char *protocols);
