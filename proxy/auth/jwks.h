/* An issuer's public keys (RFC 7517), and checking a JWT's signature with one (RFC 7518). An
 * algorithm goes with one kind of key, so a token cannot have a key read as another kind. Pure. */
#pragma once

#include <openssl/types.h>

#include "auth/jws.h"

struct jwk {
    EVP_PKEY *key;
    const struct jwk_kind *kind;
    char *id, *algorithm; /* each is empty if the key does not say */
    uint64_t hash;        /* of the key itself, whatever its id */
};

/* Zeroed, it is empty. */
struct jwks {
    struct jwk *items;
    size_t count;

    /* Static text that says what is wrong with a key that was left out; or NULL. A key that is for
     * another use or algorithm is left out too, and is not wrong. */
    const char *flaw;
};

/* Fill an empty set. Returns NULL, or static text that says why the whole is of no use. */
MUST_USE const char *jwks_parse(struct slice text, struct jwks *set);
void jwks_free(struct jwks *set);

/* NULL unless it is one that keymoat accepts. */
const struct jws_algorithm *jws_algorithm_find(struct slice name);
#define JWS_ALGORITHMS_TEXT "RS256 to RS512, PS256 to PS512, ES256, ES384 and EdDSA"

/* Whether the key could have signed under a header with this algorithm and `kid`, if any. */
bool jwk_fits(const struct jwk *key, const struct jws_algorithm *algorithm, struct slice id);

/* The key must fit. */
MUST_USE bool jwk_verify(const struct jwk *key, const struct jws_algorithm *algorithm,
                         const struct jws *jws);
