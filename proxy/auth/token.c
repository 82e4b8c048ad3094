#include "auth/token.h"

#include <openssl/crypto.h>

#include "auth/jws.h"
#include "base/ascii.h"
#include "base/encode.h"

#define PREFIX       "keymoat2~"
#define FIRST_PREFIX "keymoat1~"

static bool is_alnum_or(char c, struct slice marks)
{
    return ascii_is_alnum(c) || slice_find(marks, c) < marks.len;
}

static bool is_word(struct slice text, struct slice marks, size_t max)
{
    for (size_t i = 0; i < text.len; i++)
        if (!is_alnum_or(text.ptr[i], marks))
            return false;
    return text.len > 0 && text.len <= max;
}

bool token_is_name(struct slice text)
{
    return is_word(text, S("._-"), CALLER_NAME_MAX);
}

bool token_is_client(struct slice text)
{
    return is_word(text, S(TOKEN_CLIENT_MARKS), CLIENT_NAME_MAX);
}

static bool is_hex(struct slice text, size_t digits)
{
    for (size_t i = 0; i < text.len; i++)
        if (ascii_hex_value(text.ptr[i]) < 0 || ascii_lower(text.ptr[i]) != text.ptr[i])
            return false;
    return text.len == digits;
}

bool token_is_id(struct slice text)
{
    return is_hex(text, TOKEN_ID_DIGITS);
}

static bool set_client(struct token *token, struct slice name)
{
    if (!token_is_client(name))
        return false;
    memcpy(token->client, name.ptr, name.len);
    token->client[name.len] = '\0';
    return true;
}

bool token_name_client(struct token *token, struct slice text)
{
    AUTO_BUF struct buf name = {0};

    for (size_t i = 0; i < text.len && buf_len(&name) <= CLIENT_NAME_MAX; i++) {
        if (text.ptr[i] != '%' && is_alnum_or(text.ptr[i], S(TOKEN_CLIENT_MARKS)))
            buf_add_byte(&name, text.ptr[i]);
        else
            buf_format(&name, "%%%02X", (unsigned char)text.ptr[i]);
    }
    return set_client(token, buf_slice(&name));
}

/* Append the signature of `claims`, which is all of a token but that. */
static void sign(struct buf *out, struct slice claims, const struct keyfile *key)
{
    struct keyfile_digest digest = keyfile_sign(key, claims);
    struct slice bytes = {digest.bytes, sizeof(digest.bytes)};

    if (slice_starts(claims, S(FIRST_PREFIX)))
        encode_hex(out, bytes);
    else
        encode_base64url(out, bytes);
}

void token_write(struct buf *out, const struct token *token, const struct keyfile *key)
{
    AUTO_BUF struct buf claims = {0};

    buf_format(&claims, PREFIX "%s~", token->policy);
    encode_base64url(&claims, slice_of(token->client));
    buf_format(&claims, "~%lld~%s~%lld~", (long long)token->expiry, token->id,
               (long long)token->issued);
    encode_base64url(&claims, session_values_all(&token->session));
    buf_add_byte(&claims, '~');
    buf_add(out, buf_slice(&claims));
    sign(out, buf_slice(&claims), key);
}

static bool take_time(struct slice *rest, time_t *when)
{
    struct slice field;
    uint64_t seconds;

    if (!slice_split(rest, '~', &field) || !slice_to_number(field, INT64_MAX, &seconds))
        return false;
    *when = (time_t)seconds;
    return true;
}

static bool take_client(struct slice *rest, bool is_encoded, struct token *token)
{
    AUTO_BUF struct buf name = {0};
    struct slice field;

    if (!slice_split(rest, '~', &field))
        return false;
    if (!is_encoded)
        return token_is_name(field) && set_client(token, field);
    return decode_base64url(&name, field) && set_client(token, buf_slice(&name));
}

static bool take_session(struct slice *rest, struct session_values *session)
{
    AUTO_BUF struct buf decoded = {0};
    struct slice field, key, value;
    struct error unused;

    if (!slice_split(rest, '~', &field) || !decode_base64url(&decoded, field))
        return false;
    for (struct slice pairs = buf_slice(&decoded); pairs.len;)
        if (!session_values_next(&pairs, &key, &value) ||
            !session_values_add(session, key, value, &unused))
            return false;
    return true;
}

static bool is_signature(struct slice text)
{
    AUTO_BUF struct buf bytes = {0};

    return decode_base64url(&bytes, text) && buf_len(&bytes) == sizeof(struct keyfile_digest);
}

bool token_parse(struct slice text, struct token *token)
{
    bool is_first = slice_skip(&text, S(FIRST_PREFIX));
    struct slice policy, id;

    *token = (struct token){0};
    if ((!is_first && !slice_skip(&text, S(PREFIX))) || text.len > TOKEN_MAX ||
        !slice_split(&text, '~', &policy) || !token_is_name(policy) ||
        !take_client(&text, !is_first, token) || !take_time(&text, &token->expiry) ||
        !slice_split(&text, '~', &id) || !token_is_id(id))
        return false;
    memcpy(token->policy, policy.ptr, policy.len);
    memcpy(token->id, id.ptr, id.len);
    if (is_first)
        return is_hex(text, 2 * sizeof(struct keyfile_digest));
    return take_time(&text, &token->issued) && take_session(&text, &token->session) &&
           is_signature(text);
}

/* The signature is made again and compared as text, so only one spelling of it is accepted. */
bool token_verify(struct slice text, const struct keyfile *key, struct token *token)
{
    CLEANUP(buf_wipe) struct buf genuine = {0};

    if (!token_parse(text, token))
        return false;

    const char *last_field = (const char *)memrchr(text.ptr, '~', text.len) + 1;

    sign(&genuine, slice_take(&text, (size_t)(last_field - text.ptr)), key);
    return buf_len(&genuine) == text.len &&
           CRYPTO_memcmp(buf_slice(&genuine).ptr, text.ptr, text.len) == 0;
}

bool token_claims(struct slice text, struct token *token)
{
    CLEANUP(jws_free) struct jws jws = {0};
    AUTO_BUF struct buf room = {0};

    if (token_parse(text, token))
        return true;
    if (jws_parse(text, &jws))
        return false;
    *token = (struct token){.expiry = jws.expiry, .issued = jws.issued};
    memcpy(token->id, jws.id, sizeof(token->id));
    token_name_client(token, jws_string(jws.claims, S("sub"), &room));
    return true;
}
