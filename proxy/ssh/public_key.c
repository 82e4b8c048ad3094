#include "ssh/public_key.h"

#include <openssl/sha.h>

#include "base/ascii.h"
#include "base/encode.h"
#include "base/mem.h"
#include "ssh/wire.h"

static struct slice take_line(struct slice *rest)
{
    struct slice line;

    slice_split(rest, '\n', &line);
    line.len -= slice_ends(line, S("\r"));
    return slice_trim(line);
}

static struct slice take_word(struct slice *rest)
{
    size_t len = 0;

    *rest = slice_trim(*rest);
    while (len < rest->len && !ascii_is_blank(rest->ptr[len]))
        len++;
    return slice_take(rest, len);
}

struct slice ssh_key_type(struct slice key)
{
    struct slice type;

    return ssh_take_string(&key, &type) ? type : S("");
}

/* OpenSSH's PROTOCOL.key. `cipher` and `key` borrow from `bytes`, which is to be wiped. */
static bool open_private_key(struct buf *bytes, struct slice text, struct slice *cipher,
                             struct slice *key)
{
    CLEANUP(buf_wipe) struct buf encoded = {0};
    UNUSED char *room = buf_reserve(&encoded, text.len), *more = buf_reserve(bytes, text.len);
    struct slice kdf, kdf_options;
    uint32_t count;

    if (!slice_equal(take_line(&text), S("-----BEGIN OPENSSH PRIVATE KEY-----")))
        return false;
    while (text.len && text.ptr[0] != '-')
        buf_add(&encoded, take_line(&text));
    if (!decode_base64(bytes, buf_slice(&encoded)))
        return false;

    struct slice rest = buf_slice(bytes);

    return slice_skip(&rest, S("openssh-key-v1\0")) && ssh_take_string(&rest, cipher) &&
           ssh_take_string(&rest, &kdf) && ssh_take_string(&rest, &kdf_options) &&
           ssh_take_number(&rest, &count) && ssh_take_string(&rest, key) && ssh_key_type(*key).len;
}

static bool decode_line(struct buf *bytes, struct slice line)
{
    struct slice type = take_word(&line);

    return type.len && decode_base64(bytes, take_word(&line)) &&
           slice_equal(type, ssh_key_type(buf_slice(bytes)));
}

bool ssh_key_parse(struct buf *key, struct slice text)
{
    CLEANUP(buf_wipe) struct buf bytes = {0};
    struct slice cipher, found, line = {0};

    if (open_private_key(&bytes, text, &cipher, &found)) {
        buf_add(key, found);
        return true;
    }
    while (text.len && (!line.len || line.ptr[0] == '#'))
        line = take_line(&text);
    buf_clear(&bytes);
    if (!decode_line(&bytes, line))
        return false;
    buf_add(key, buf_slice(&bytes));
    return true;
}

void ssh_key_format(struct buf *out, struct slice key)
{
    buf_add(out, ssh_key_type(key));
    buf_add_byte(out, ' ');
    encode_base64(out, key);
}

void ssh_key_fingerprint(struct buf *out, struct slice key)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    const char *hash = mem_must(SHA256((const uint8_t *)key.ptr, key.len, digest));

    buf_add(out, S("SHA256:"));
    encode_base64(out, (struct slice){hash, sizeof(digest)});
    out->end--; /* the padding */
}

bool ssh_key_has_passphrase(struct slice text)
{
    CLEANUP(buf_wipe) struct buf bytes = {0};
    struct slice cipher, key;

    return open_private_key(&bytes, text, &cipher, &key) ? !slice_equal(cipher, S("none"))
                                                         : slice_contains(text, S("ENCRYPTED"));
}
