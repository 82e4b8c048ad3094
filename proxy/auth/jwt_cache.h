/* The JWTs that were lately verified, so that a connection costs no public-key operation. It holds
 * a hash of each, and never the JWT. Past JWT_CACHE_MAX, the least recently used goes. */
#pragma once

#include "auth/token.h"
#include "base/hash_table.h"

/* Zeroed, it is empty. */
struct jwt_cache {
    struct hash_table by_digest;
};

/* `voucher` is as in auth/admit.h. */
MUST_USE bool jwt_cache_find(struct jwt_cache *cache, struct slice text, struct token *token,
                             uint64_t *voucher);
void jwt_cache_put(struct jwt_cache *cache, struct slice text, const struct token *token,
                   uint64_t voucher);
void jwt_cache_clear(struct jwt_cache *cache);
