/* Proof of who is at the far end of an upstream connection. A secret is injected only with such a
 * proof, and only the two functions below make one. */
#pragma once

#include <openssl/types.h>

#include "base/endpoint.h"

struct verified_peer;

/* NULL unless the handshake is over and the certificate verified for the endpoint's host. */
MUST_USE struct verified_peer *verified_peer_from_tls(const SSL *tls,
                                                      const struct endpoint *endpoint);

/* NULL for https and postgres, which are never spoken in the clear. */
MUST_USE struct verified_peer *verified_peer_from_plaintext(const struct endpoint *endpoint);

const struct endpoint *verified_peer_endpoint(const struct verified_peer *peer);
void verified_peer_free(struct verified_peer *peer);
