#include "ssh/signature.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include "base/bounds.h"
#include "base/mem.h"
#include "ssh/wire.h"

static const struct algorithm {
    const char *name, *key_type;
    const char *family, *digest, *group; /* as OpenSSL names them */
} algorithms[] = {
    {"ssh-ed25519", "ssh-ed25519", "ED25519", NULL, NULL},
    {"ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256", "EC", "SHA256", "P-256"},
    {"ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384", "EC", "SHA384", "P-384"},
    {"ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521", "EC", "SHA512", "P-521"},
    {"rsa-sha2-256", "ssh-rsa", "RSA", "SHA256", NULL},
    {"rsa-sha2-512", "ssh-rsa", "RSA", "SHA512", NULL},
};

static void free_number(BIGNUM **number)
{
    BN_free(*number);
}

/* An mpint that is not negative. */
static bool take_number(struct slice *rest, BIGNUM **number)
{
    struct slice bytes;

    if (!ssh_take_string(rest, &bytes) || !bytes.len || bytes.len > SSH_NUMBER_MAX ||
        (uint8_t)bytes.ptr[0] > INT8_MAX)
        return false;
    *number = mem_must(BN_bin2bn((const uint8_t *)bytes.ptr, (int)bytes.len, NULL));
    return true;
}

static bool take_point(const struct algorithm *algorithm, struct slice *rest, OSSL_PARAM_BLD *build)
{
    struct slice curve, point;

    if (algorithm->group &&
        !(ssh_take_string(rest, &curve) && curve.len == strlen("nistp256") &&
          slice_ends(slice_of(algorithm->name), curve) &&
          OSSL_PARAM_BLD_push_utf8_string(build, OSSL_PKEY_PARAM_GROUP_NAME, algorithm->group, 0)))
        return false;
    return ssh_take_string(rest, &point) && point.len &&
           OSSL_PARAM_BLD_push_octet_string(build, OSSL_PKEY_PARAM_PUB_KEY, point.ptr, point.len);
}

/* `fields` is what follows the key's type. NULL if it is no such key. */
static EVP_PKEY *load_key(const struct algorithm *algorithm, struct slice fields)
{
    CLEANUP(free_number) BIGNUM *exponent = NULL, *modulus = NULL;
    OSSL_PARAM_BLD *build = mem_must(OSSL_PARAM_BLD_new());
    bool is_read = strcmp(algorithm->family, "RSA") == 0
                       ? take_number(&fields, &exponent) && take_number(&fields, &modulus) &&
                             OSSL_PARAM_BLD_push_BN(build, OSSL_PKEY_PARAM_RSA_E, exponent) &&
                             OSSL_PARAM_BLD_push_BN(build, OSSL_PKEY_PARAM_RSA_N, modulus)
                       : take_point(algorithm, &fields, build);
    OSSL_PARAM *parameters = is_read && !fields.len ? OSSL_PARAM_BLD_to_param(build) : NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, algorithm->family, NULL);
    EVP_PKEY *key = NULL;

    if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(build);
    return key;
}

/* OpenSSL takes ECDSA's two numbers in DER. */
static bool encode_pair(struct buf *der, struct slice blob)
{
    CLEANUP(free_number) BIGNUM *r = NULL, *s = NULL;

    if (!take_number(&blob, &r) || !take_number(&blob, &s) || blob.len)
        return false;

    ECDSA_SIG *pair = mem_must(ECDSA_SIG_new());
    uint8_t *bytes = NULL;

    ECDSA_SIG_set0(pair, STEAL(r), STEAL(s));

    int len = i2d_ECDSA_SIG(pair, &bytes);

    buf_add(der, (struct slice){(const char *)bytes, len > 0 ? (size_t)len : 0});
    OPENSSL_free(bytes);
    ECDSA_SIG_free(pair);
    return len > 0;
}

static bool verify(const struct algorithm *algorithm, struct slice fields, struct slice blob,
                   struct slice data)
{
    AUTO_BUF struct buf der = {0};

    if (algorithm->group && !encode_pair(&der, blob))
        return false;

    struct slice signature = algorithm->group ? buf_slice(&der) : blob;
    EVP_PKEY *key = load_key(algorithm, fields);
    EVP_MD_CTX *context = mem_must(EVP_MD_CTX_new());
    bool is_valid =
        key &&
        EVP_DigestVerifyInit_ex(context, NULL, algorithm->digest, NULL, NULL, key, NULL) == 1 &&
        EVP_DigestVerify(context, (const uint8_t *)signature.ptr, signature.len,
                         (const uint8_t *)data.ptr, data.len) == 1;

    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return is_valid;
}

bool ssh_signature_is_valid(struct slice key, struct slice signature, struct slice data)
{
    struct slice type, name, blob;

    if (!ssh_take_string(&key, &type) || !ssh_take_string(&signature, &name) ||
        !ssh_take_string(&signature, &blob) || signature.len)
        return false;
    for (const struct algorithm *each = algorithms; each < algorithms + COUNT_OF(algorithms);
         each++)
        if (slice_equal(name, slice_of(each->name)) && slice_equal(type, slice_of(each->key_type)))
            return verify(each, key, blob, data);
    return false;
}
