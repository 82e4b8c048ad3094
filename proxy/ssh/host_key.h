/* A server's key or certificate: what it has signed, and whether the user knows it. Pure. */
#pragma once

#include "base/buf.h"

/* What the known_hosts files say of one host. Each member is a list of SSH strings. */
struct known_host {
    struct buf keys, authorities, revoked;
};

/* Add the lines that `ssh-keygen -F` printed. Their host patterns are not looked at again. */
void known_host_add_lines(struct known_host *known, struct slice lines);

/* Append them as lines of known_hosts, for the host `name`. */
void known_host_format(struct buf *out, const struct known_host *known, const char *name);

/* Whether `key` is known, or is a certificate for `principal` that is valid at `now`, from a known
 * authority; and nothing in it is revoked. */
MUST_USE bool known_host_accepts(const struct known_host *known, struct slice key,
                                 const char *principal, uint64_t now);

void known_host_free(struct known_host *known);

/* Ed25519, ECDSA, and RSA with SHA-2. `key` may be a certificate, which is not itself checked. */
MUST_USE bool host_key_has_signed(struct slice key, struct slice signature, struct slice data);
