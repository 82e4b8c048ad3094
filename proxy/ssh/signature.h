/* Verifying SSH's signatures: Ed25519 (RFC 8709), ECDSA (RFC 5656) and RSA with SHA-2 (RFC 8332).
 * Pure. */
#pragma once

#include "base/slice.h"

/* `key` and `signature` are as on the wire. A certificate is no key here. */
MUST_USE bool ssh_signature_is_valid(struct slice key, struct slice signature, struct slice data);
