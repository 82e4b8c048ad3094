#include "auth/jwt_cache.h"

#include <openssl/sha.h>

#include "base/mem.h"

struct cached_jwt {
    struct hash_table_entry entry;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint64_t voucher;
    time_t expiry, issued;
    char issuer[TOKEN_ID_DIGITS + 1];
    char texts[]; /* the id, the policy, the client and the session, each with a terminator */
};

static struct slice digest_of(struct slice text, uint8_t *room)
{
    return (struct slice){mem_must(SHA256((const uint8_t *)text.ptr, text.len, room)),
                          SHA256_DIGEST_LENGTH};
}

static void forget(struct jwt_cache *cache, struct hash_table_entry *entry)
{
    hash_table_remove(&cache->by_digest, entry);
    free(CONTAINER_OF(entry, struct cached_jwt, entry));
}

/* Returns the text that follows. */
static const char *copy_out(char *field, const char *text)
{
    return text + (stpcpy(field, text) - field) + 1;
}

bool jwt_cache_find(struct jwt_cache *cache, struct slice text, struct token *token,
                    uint64_t *voucher)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct hash_table_entry *entry = hash_table_find(&cache->by_digest, digest_of(text, digest));

    if (!entry)
        return false;

    const struct cached_jwt *cached = CONTAINER_OF(entry, struct cached_jwt, entry);

    hash_table_touch(&cache->by_digest, entry);
    *token = (struct token){.expiry = cached->expiry, .issued = cached->issued};
    memcpy(token->issuer, cached->issuer, sizeof(token->issuer));
    *voucher = cached->voucher;

    const char *session =
        copy_out(token->client, copy_out(token->policy, copy_out(token->id, cached->texts)));

    token->session.len = (uint16_t)strlen(session);
    memcpy(token->session.text, session, token->session.len);
    return true;
}

void jwt_cache_put(struct jwt_cache *cache, struct slice text, const struct token *token,
                   uint64_t voucher)
{
    AUTO_BUF struct buf texts = {0};

    buf_format(&texts, "%s%c%s%c%s%c%.*s%c", token->id, 0, token->policy, 0, token->client, 0,
               SLICE_ARG(session_values_all(&token->session)), 0);

    struct cached_jwt *cached = mem_alloc(sizeof(*cached) + buf_len(&texts));

    *cached =
        (struct cached_jwt){.voucher = voucher, .expiry = token->expiry, .issued = token->issued};
    memcpy(cached->issuer, token->issuer, sizeof(cached->issuer));
    memcpy(cached->texts, buf_slice(&texts).ptr, buf_len(&texts));
    if (cache->by_digest.count == JWT_CACHE_MAX)
        forget(cache, cache->by_digest.oldest);
    hash_table_add(&cache->by_digest, &cached->entry, digest_of(text, cached->digest));
}

void jwt_cache_clear(struct jwt_cache *cache)
{
    while (cache->by_digest.oldest)
        forget(cache, cache->by_digest.oldest);
    hash_table_free(&cache->by_digest);
    *cache = (struct jwt_cache){0};
}
