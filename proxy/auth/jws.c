#include "auth/jws.h"

#include <openssl/sha.h>

#include "base/encode.h"
#include "json/reader.h"

/* The end of the year 9999. A time in milliseconds, which would never come, lies beyond it. */
#define LAST_SECOND UINT64_C(253402300799)

struct slice jws_member(struct slice object, struct slice name)
{
    AUTO_BUF struct buf room = {0};

    if (!json_is(object, '{'))
        return S("");
    for (struct slice rest = json_inside(object), key; json_peek(&rest);) {
        bool is_found = json_decode(json_take(&rest), &room, &key) && slice_equal(key, name);
        struct slice value = json_take(&rest);

        if (is_found)
            return value;
    }
    return S("");
}

struct slice jws_string(struct slice object, struct slice name, struct buf *room)
{
    struct slice text;

    return json_decode(jws_member(object, name), room, &text) ? text : S("");
}

/* A header starts with '{', and nothing else that starts so has a dot. */
bool jws_resembles(struct slice text)
{
    return slice_starts(text, S("e")) && slice_find(text, '.') < text.len;
}

static bool decode_object(struct slice part, struct buf *room, struct slice *object)
{
    if (!decode_base64url(room, part) || json_check(buf_slice(room)))
        return false;

    struct slice text = buf_slice(room);

    *object = json_take(&text);
    return json_is(*object, '{');
}

/* A time may have a fraction, which is dropped. `when` is left alone if the claim is absent. */
static bool read_time(struct slice claims, struct slice name, time_t *when)
{
    struct slice value = jws_member(claims, name), whole;
    uint64_t seconds;

    if (!value.len)
        return true;
    slice_split(&value, '.', &whole);
    if (!slice_to_number(whole, LAST_SECOND, &seconds) || slice_find(value, 'e') < value.len ||
        slice_find(value, 'E') < value.len)
        return false;
    *when = (time_t)seconds;
    return true;
}

void jws_derive_id(char id[static TOKEN_ID_DIGITS + 1], struct slice text)
{
    AUTO_BUF struct buf hex = {0};
    uint8_t hash[SHA256_DIGEST_LENGTH];

    SHA256((const uint8_t *)text.ptr, text.len, hash);
    encode_hex(&hex, (struct slice){(const char *)hash, TOKEN_ID_DIGITS / 2});
    memcpy(id, buf_string(&hex), TOKEN_ID_DIGITS + 1);
}

const char *jws_parse(struct slice text, struct jws *jws)
{
    struct slice header, claims, rest = text;

    if (text.len > TOKEN_MAX)
        return "its JWT is longer than " TOKEN_TEXT;
    if (slice_find(text, '=') < text.len || !slice_split(&rest, '.', &header) ||
        !slice_split(&rest, '.', &claims) || !decode_base64url(&jws->signature, rest))
        return "its JWT is not three parts in base64url, with no padding";
    if (!decode_object(header, &jws->header_room, &jws->header) ||
        !decode_object(claims, &jws->claims_room, &jws->claims))
        return "its JWT's header or claims are not a JSON object, or repeat a member";
    if (jws_member(jws->header, S("crit")).len)
        return "its JWT needs an extension ('crit'), and keymoat knows none";
    if (!read_time(jws->claims, S("exp"), &jws->expiry) ||
        !read_time(jws->claims, S("iat"), &jws->issued) ||
        !read_time(jws->claims, S("nbf"), &jws->not_before))
        return "its JWT's 'exp', 'iat' or 'nbf' is not a number of seconds since 1970";
    if (!jws->expiry)
        return "its JWT has no 'exp'";
    jws->signed_text = slice_take(&text, header.len + 1 + claims.len);
    jws_derive_id(jws->id, jws->signed_text);
    return NULL;
}

void jws_free(struct jws *jws)
{
    buf_wipe(&jws->signature);
    buf_free(&jws->header_room);
    buf_free(&jws->claims_room);
}
