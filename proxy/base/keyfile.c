#include "base/keyfile.h"

#include <openssl/hmac.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/bounds.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/mem.h"

bool keyfile_create(const char *path, struct error *error)
{
    const char *name = strrchr(path, '/');
    AUTO_FREE char *folder = slice_dup((struct slice){path, name ? (size_t)(name - path) : 0});
    CLEANUP(buf_wipe) struct buf text = {0};
    char bytes[sizeof(struct keyfile) / 2];

    if (access(path, F_OK) == 0)
        return true;
    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
        return error_errno(error, "cannot make a key for %s", path);
    encode_hex(&text, (struct slice){bytes, sizeof(bytes)});
    buf_add_byte(&text, '\n');
    explicit_bzero(bytes, sizeof(bytes));
    return (!*folder || file_make_folders(folder, error)) &&
           file_create_once(path, buf_slice(&text), 0600, error);
}

bool keyfile_parse(struct slice text, struct keyfile *key)
{
    size_t digits = 0;

    while (digits < text.len && ascii_hex_value(text.ptr[digits]) >= 0)
        digits++;
    if (digits != sizeof(key->hex))
        return false;
    memcpy(key->hex, text.ptr, digits);
    return true;
}

bool keyfile_read(struct inputs *inputs, const char *path, struct keyfile *key, struct error *error)
{
    CLEANUP(buf_wipe) struct buf file = {0};

    if (!inputs_read(inputs, path, KEY_FILE_MAX, &file, error))
        return false;

    struct slice text = buf_slice(&file);

    slice_skip(&text, S("\xef\xbb\xbf"));
    return keyfile_parse(text, key) ||
           error_set(error, "%s does not hold 64 hex digits: remove it to have a new key made",
                     path);
}

void keyfile_wipe(struct keyfile *key)
{
    explicit_bzero(key, sizeof(*key));
}

struct keyfile_digest keyfile_sign(const struct keyfile *key, struct slice message)
{
    struct keyfile_digest digest;
    UNUSED void *made =
        mem_must(HMAC(EVP_sha256(), key->hex, sizeof(key->hex), (const uint8_t *)message.ptr,
                      message.len, (uint8_t *)digest.bytes, NULL));

    return digest;
}
