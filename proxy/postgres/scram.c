#include "postgres/scram.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/bounds.h"
#include "base/encode.h"
#include "base/mem.h"

enum {
    KEY_SIZE = SHA256_DIGEST_LENGTH
};

static struct slice slice_of_key(const uint8_t key[KEY_SIZE])
{
    return (struct slice){(const char *)key, KEY_SIZE};
}

static void sign(uint8_t out[KEY_SIZE], const uint8_t key[KEY_SIZE], struct slice text)
{
    if (!HMAC(EVP_sha256(), key, KEY_SIZE, (const uint8_t *)text.ptr, text.len, out, NULL))
        mem_fail();
}

void scram_write_first(struct scram *scram, const struct scram_opening *opening, struct buf *out)
{
    static const struct slice headers[] = {
        [SCRAM_CANNOT_BIND] = S_INIT("n,,"),
        [SCRAM_NOT_OFFERED] = S_INIT("y,,"),
        [SCRAM_BOUND] = S_INIT("p=tls-server-end-point,,"),
    };

    buf_add(&scram->channel, headers[opening->binding]);
    if (opening->binding == SCRAM_BOUND)
        buf_add(&scram->channel, opening->certificate_hash);
    buf_add(&scram->nonce, opening->nonce);
    buf_format(&scram->transcript, "n=%.*s,r=%.*s", SLICE_ARG(opening->user),
               SLICE_ARG(opening->nonce));
    buf_add(out, headers[opening->binding]);
    buf_add(out, buf_slice(&scram->transcript));
}

static bool take_attribute(struct slice *rest, struct slice name, struct slice *value)
{
    return slice_split(rest, ',', value) && slice_skip(value, name) && value->len;
}

static bool is_printable(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((uint8_t)text.ptr[i] <= ' ' || (uint8_t)text.ptr[i] > '~')
            return false;
    return true;
}

const char *scram_read_challenge(struct scram *scram, struct slice message)
{
    struct slice rest = message, nonce, salt;

    if (!is_printable(message) || !take_attribute(&rest, S("r="), &nonce) ||
        !take_attribute(&rest, S("s="), &salt) || !decode_base64(&scram->salt, salt) ||
        !slice_skip(&rest, S("i=")) || !slice_to_number(rest, UINT32_MAX, &scram->iterations) ||
        scram->iterations == 0)
        return "its SCRAM challenge is malformed";
    if (!slice_skip(&nonce, buf_slice(&scram->nonce)) || nonce.len == 0)
        return "its SCRAM challenge does not extend keymoat's nonce";
    if (scram->iterations > SCRAM_ITERATIONS_MAX)
        return "it asks for more than " TEXT_OF(SCRAM_ITERATIONS_MAX) " SCRAM iterations";
    buf_add(&scram->nonce, nonce);
    buf_format(&scram->transcript, ",%.*s,", SLICE_ARG(message));
    return NULL;
}

void scram_salt_password(struct scram *scram, struct slice password)
{
    struct slice salt = buf_slice(&scram->salt);

    if (!PKCS5_PBKDF2_HMAC(password.ptr, (int)password.len, (const uint8_t *)salt.ptr,
                           (int)salt.len, (int)scram->iterations, EVP_sha256(), KEY_SIZE,
                           scram->salted_password))
        mem_fail();
}

void scram_write_proof(struct scram *scram, struct buf *out)
{
    AUTO_BUF struct buf unproven = {0};
    struct {
        uint8_t client[KEY_SIZE], stored[KEY_SIZE], server[KEY_SIZE], proof[KEY_SIZE];
    } keys;

    buf_add(&unproven, S("c="));
    encode_base64(&unproven, buf_slice(&scram->channel));
    buf_add(&unproven, S(",r="));
    buf_add(&unproven, buf_slice(&scram->nonce));
    buf_add(&scram->transcript, buf_slice(&unproven));

    sign(keys.client, scram->salted_password, S("Client Key"));
    if (!SHA256(keys.client, KEY_SIZE, keys.stored))
        mem_fail();
    sign(keys.proof, keys.stored, buf_slice(&scram->transcript));
    for (size_t i = 0; i < KEY_SIZE; i++)
        keys.proof[i] ^= keys.client[i];
    sign(keys.server, scram->salted_password, S("Server Key"));
    sign(scram->server_signature, keys.server, buf_slice(&scram->transcript));

    buf_add(out, buf_slice(&unproven));
    buf_add(out, S(",p="));
    encode_base64(out, slice_of_key(keys.proof));
    explicit_bzero(&keys, sizeof(keys));
}

bool scram_verify(const struct scram *scram, struct slice message)
{
    AUTO_BUF struct buf signature = {0};

    return slice_skip(&message, S("v=")) && decode_base64(&signature, message) &&
           buf_len(&signature) == KEY_SIZE &&
           CRYPTO_memcmp(buf_slice(&signature).ptr, scram->server_signature, KEY_SIZE) == 0;
}

void scram_wipe(struct scram *scram)
{
    buf_free(&scram->channel);
    buf_free(&scram->transcript);
    buf_free(&scram->nonce);
    buf_free(&scram->salt);
    explicit_bzero(scram, sizeof(*scram));
}
