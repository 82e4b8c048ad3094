#include "creds/secret.h"

#include <sys/param.h>

#include "base/ascii.h"
#include "base/bounds.h"
#include "base/encode.h"
#include "base/mem.h"

enum {
    UNMISTAKABLE_LEN = 8,
    FIRST_CAPACITY = 120,
};

struct secret {
    size_t len;
    char bytes[];
};

static struct slice bytes_of(const struct secret *secret)
{
    return (struct slice){secret->bytes, secret->len};
}

void secret_pack(struct buf *out, const struct secret *secret)
{
    pack_bytes(out, secret ? bytes_of(secret) : S(""));
}

struct secret *secret_unpack(struct unpacker *in)
{
    struct slice bytes = unpack_bytes(in);

    return bytes.len ? secret_new(bytes) : NULL;
}

void secret_text_reserve(struct secret_text *text, size_t count)
{
    if (text->buf.capacity - text->buf.end >= count)
        return;

    /* All of it is wiped later, so it starts smaller than another buffer would. */
    size_t capacity = MAX(2 * buf_len(&text->buf) + count, FIRST_CAPACITY);
    struct buf larger = {.data = mem_resize(NULL, capacity, 1), .capacity = capacity};

    buf_add(&larger, buf_slice(&text->buf));
    buf_wipe(&text->buf);
    text->buf = larger;
}

void secret_text_add(struct secret_text *text, struct slice plain)
{
    secret_text_reserve(text, plain.len);
    buf_add(&text->buf, plain);
}

void secret_text_add_secret(struct secret_text *text, const struct secret *secret)
{
    secret_text_add(text, bytes_of(secret));
}

void secret_text_add_percent(struct secret_text *text, const struct secret *secret)
{
    secret_text_reserve(text, 3 * secret->len + 1);
    encode_percent(&text->buf, bytes_of(secret));
}

void secret_text_add_base64(struct secret_text *text, const struct secret_text *other)
{
    secret_text_reserve(text, (buf_len(&other->buf) / 3 + 1) * 4);
    encode_base64(&text->buf, buf_slice(&other->buf));
}

void secret_text_wipe(struct secret_text *text)
{
    buf_wipe(&text->buf);
}

struct secret *secret_new(struct slice bytes)
{
    struct secret *secret = mem_alloc(sizeof(*secret) + bytes.len);

    secret->len = bytes.len;
    memcpy(secret->bytes, bytes.ptr, bytes.len);
    return secret;
}

struct secret *secret_parse(struct slice text, const char *origin, struct error *error)
{
    size_t plain = 0;

    while (plain < text.len && !ascii_is_control(text.ptr[plain]))
        plain++;
    if (text.len == 0)
        error_set(error, "%s is empty", origin);
    else if (text.len > SECRET_MAX)
        error_set(error, "%s is larger than the limit of %zu bytes", origin, SECRET_MAX);
    else if (plain < text.len)
        error_set(error, "%s has %s inside it: it must hold the secret alone", origin,
                  text.ptr[plain] == '\n' || text.ptr[plain] == '\r' ? "a line break"
                                                                     : "a control character");
    else
        return secret_new(text);
    return NULL;
}

bool secret_equal(const struct secret *a, const struct secret *b)
{
    return slice_equal(bytes_of(a), bytes_of(b));
}

/* NOLINTNEXTLINE(misc-no-recursion): cJSON limits the depth */
static void wipe_strings(const cJSON *json)
{
    for (; json; json = json->next) {
        if (json->valuestring)
            explicit_bzero(json->valuestring, strlen(json->valuestring));
        wipe_strings(json->child);
    }
}

void secret_json_free_at(cJSON **json)
{
    wipe_strings(*json);
    cJSON_Delete(*json);
}

void secret_free(struct secret *secret)
{
    if (secret)
        explicit_bzero(secret->bytes, secret->len);
    free(secret);
}

bool secret_occurs_in(const struct secret *secret, struct slice text)
{
    if (secret->len >= UNMISTAKABLE_LEN)
        return slice_contains(text, bytes_of(secret));
    for (bool starts_word = true; text.len;) {
        struct slice after = text;

        if (starts_word && slice_skip(&after, bytes_of(secret)) &&
            (after.len == 0 || !ascii_is_alnum(after.ptr[0])))
            return true;
        starts_word = !ascii_is_alnum(slice_take(&text, 1).ptr[0]);
    }
    return false;
}
