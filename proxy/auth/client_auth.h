/* Whom a gateway lets in: the key that signs tokens, and the list of those that are revoked. */
#pragma once

#include "auth/admit.h"
#include "auth/revocations.h"
#include "auth/revoked_file.h"
#include "auth/token_keys.h"

/* Zeroed, it lets anyone in. */
struct client_auth {
    bool demands_tokens;
    struct token_keys keys;
    uint64_t key_hashes[TOKEN_KEYS_MAX]; /* they show whether a token's key is still there */
    struct admit admit;                  /* it is loaded apart from the rest */
    struct revoked_file revoked;
    const struct revocations *revocations; /* by `keymoat revoke`; a worker lends them */
};

/* In the supervisor: read the key, which is made on first use, and the list, and pack them. */
MUST_USE bool client_auth_read(const char *identity_folder, struct inputs *inputs,
                               struct buf *packed, struct error *error);

/* In the worker: replace what `auth` held, but for `admit`. */
MUST_USE bool client_auth_unpack(struct client_auth *auth, struct slice packed);
void client_auth_clear(struct client_auth *auth);

/* These two return NULL for yes, and otherwise static text that says why not. */

/* Identify the caller from the value of a Proxy-Authorization field. `may_check`, and the two
 * answers that are not final, are as for admit_verify(). */
MUST_USE const char *client_auth_identify(struct client_auth *auth, struct slice credentials,
                                          bool may_check, struct client_info *caller);

/* Check again that a caller who has been identified may still be served. */
MUST_USE const char *client_auth_refusal(const struct client_auth *auth,
                                         const struct client_info *caller);
