#include "auth/jwks.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include "base/encode.h"
#include "json/reader.h"

struct jwk_kind {
    const char *type, *curve; /* its `kty` and `crv` */
    const char *parts[2];     /* the members that hold the key; the second may be NULL */
    size_t part_size;         /* of each of them, and of half a signature; 0 for RSA */
    EVP_PKEY *(*make)(const struct jwk_kind *kind, struct slice first, struct slice second);
};

struct jws_algorithm {
    const char *name, *digest;
    const struct jwk_kind *kind;
    bool is_pss;
};

static BIGNUM *number_of(struct slice bytes)
{
    return mem_must(BN_bin2bn((const uint8_t *)bytes.ptr, (int)bytes.len, NULL));
}

static EVP_PKEY *key_from(const char *type, OSSL_PARAM *parameters)
{
    EVP_PKEY_CTX *context = mem_must(EVP_PKEY_CTX_new_from_name(NULL, type, NULL));
    EVP_PKEY *key = NULL;

    if (EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    return key;
}

/* With an exponent of 1 anyone can sign, and a long one makes every check slow. */
static bool is_sound_rsa(const BIGNUM *modulus, const BIGNUM *exponent)
{
    return BN_num_bits(modulus) >= JWK_RSA_BITS_MIN && BN_num_bits(modulus) <= JWK_RSA_BITS_MAX &&
           BN_is_odd(modulus) && BN_is_odd(exponent) && !BN_is_one(exponent) &&
           BN_num_bits(exponent) <= 32;
}

static EVP_PKEY *make_rsa(UNUSED const struct jwk_kind *kind, struct slice n, struct slice e)
{
    BIGNUM *modulus = number_of(n), *exponent = number_of(e);
    OSSL_PARAM_BLD *builder = mem_must(OSSL_PARAM_BLD_new());
    bool is_built = is_sound_rsa(modulus, exponent) &&
                    OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                    OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    OSSL_PARAM *parameters = is_built ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY *key = parameters ? key_from("RSA", parameters) : NULL;

    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(modulus);
    BN_free(exponent);
    return key;
}

/* OpenSSL refuses a point that is not on the curve. */
static EVP_PKEY *make_ec(const struct jwk_kind *kind, struct slice x, struct slice y)
{
    AUTO_BUF struct buf point = {0};

    buf_add_byte(&point, POINT_CONVERSION_UNCOMPRESSED);
    buf_add(&point, x);
    buf_add(&point, y);
    return key_from(
        "EC",
        (OSSL_PARAM[]){
            OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)kind->curve, 0),
            OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data, buf_len(&point)),
            OSSL_PARAM_END,
        });
}

/* Anyone can sign for a point of small order, such as a key of all zeros. OpenSSL lets them
 * pass. These are their encodings, less the last byte, which holds the sign. */
static bool has_small_order(struct slice point)
{
    static const char *const known[] = {
        "00000000000000000000000000000000000000000000000000000000000000",
        "01000000000000000000000000000000000000000000000000000000000000",
        "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc",
        "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac03",
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
        "edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
        "eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
    };
    AUTO_BUF struct buf hex = {0};

    encode_hex(&hex, slice_take(&point, point.len - 1));
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (slice_equal(buf_slice(&hex), slice_of(known[i])))
            return true;
    return false;
}

static EVP_PKEY *make_ed25519(UNUSED const struct jwk_kind *kind, struct slice x,
                              UNUSED struct slice none)
{
    if (has_small_order(x))
        return NULL;
    return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, (const uint8_t *)x.ptr, x.len);
}

static const struct jwk_kind rsa = {"RSA", "", {"n", "e"}, 0, make_rsa},
                             p256 = {"EC", "P-256", {"x", "y"}, 32, make_ec},
                             p384 = {"EC", "P-384", {"x", "y"}, 48, make_ec},
                             ed25519 = {"OKP", "Ed25519", {"x"}, 32, make_ed25519};

/* RFC 9864 gave EdDSA on this curve a name of its own. */
static const struct jws_algorithm algorithms[] = {
    {"RS256", "SHA256", &rsa, false},  {"PS256", "SHA256", &rsa, true},
    {"RS384", "SHA384", &rsa, false},  {"PS384", "SHA384", &rsa, true},
    {"RS512", "SHA512", &rsa, false},  {"PS512", "SHA512", &rsa, true},
    {"ES256", "SHA256", &p256, false}, {"ES384", "SHA384", &p384, false},
    {"EdDSA", NULL, &ed25519, false},  {"Ed25519", NULL, &ed25519, false},
};

const struct jws_algorithm *jws_algorithm_find(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        if (slice_equal(name, slice_of(algorithms[i].name)))
            return &algorithms[i];
    return NULL;
}

/* Reading a set. */

static bool says(struct slice object, const char *name, const char *value)
{
    AUTO_BUF struct buf room = {0};

    return slice_equal(jws_string(object, slice_of(name), &room), slice_of(value));
}

static char *copy_string(struct slice object, struct slice name)
{
    AUTO_BUF struct buf room = {0};

    return slice_dup(jws_string(object, name, &room));
}

static const struct jwk_kind *kind_for_signing(struct slice object)
{
    struct slice operations = jws_member(object, S("key_ops"));

    if ((jws_member(object, S("use")).len && !says(object, "use", "sig")) ||
        (operations.len && !slice_contains(operations, S("\"verify\""))))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        const struct jwk_kind *kind = algorithms[i].kind;

        if (says(object, "kty", kind->type) && says(object, "crv", kind->curve) &&
            (says(object, "alg", "") || says(object, "alg", algorithms[i].name)))
            return kind;
    }
    return NULL;
}

/* Some libraries drop a coordinate's leading zeros, so they are put back. */
static bool decode_part(struct slice object, const char *name, size_t size, struct buf *out)
{
    AUTO_BUF struct buf room = {0}, bytes = {0};

    if (!name)
        return true;
    if (!decode_base64url(&bytes, jws_string(object, slice_of(name), &room)) || !buf_len(&bytes))
        return false;
    while (buf_len(out) + buf_len(&bytes) < size)
        buf_add_byte(out, 0);
    buf_add(out, buf_slice(&bytes));
    return !size || buf_len(out) == size;
}

/* Returns what is wrong with the key, or NULL. */
static const char *add_key(struct jwks *set, struct slice object)
{
    AUTO_BUF struct buf first = {0}, second = {0};
    struct jwk key = {.kind = kind_for_signing(object)};

    if (jws_member(object, S("d")).len || says(object, "kty", "oct"))
        return "a key is a private one or a shared secret, and only public keys belong there";
    if (!key.kind)
        return NULL;
    if (decode_part(object, key.kind->parts[0], key.kind->part_size, &first) &&
        decode_part(object, key.kind->parts[1], key.kind->part_size, &second))
        key.key = key.kind->make(key.kind, buf_slice(&first), buf_slice(&second));
    ERR_clear_error();
    if (!key.key)
        return "a key is malformed or weak (one for RSA takes " TEXT_OF(
            JWK_RSA_BITS_MIN) " to " TEXT_OF(JWK_RSA_BITS_MAX) " bits)";
    buf_add(&first, buf_slice(&second));
    key.hash = slice_hash(buf_slice(&first));
    key.id = copy_string(object, S("kid"));
    key.algorithm = copy_string(object, S("alg"));
    VEC_PUSH(*set, key);
    return NULL;
}

const char *jwks_parse(struct slice text, struct jwks *set)
{
    size_t count = 0;

    slice_skip(&text, S("\xef\xbb\xbf"));
    if (json_check(text))
        return "it is not JSON, or repeats a member";

    struct slice list = jws_member(json_take(&text), S("keys"));

    if (!json_is(list, '['))
        return "it is not a JWKS, which has the form {\"keys\": [...]}";
    for (struct slice rest = json_inside(list); json_peek(&rest); count++) {
        if (count == JWKS_KEYS_MAX)
            return "it has more than the limit of " TEXT_OF(JWKS_KEYS_MAX) " keys";

        const char *flaw = add_key(set, json_take(&rest));

        set->flaw = flaw ? flaw : set->flaw;
    }
    if (count && !set->count && !set->flaw)
        set->flaw = "no key is for any of " JWS_ALGORITHMS_TEXT;
    return NULL;
}

void jwks_free(struct jwks *set)
{
    FOR_EACH (key, *set) {
        EVP_PKEY_free(key->key);
        free(key->id);
        free(key->algorithm);
    }
    free(set->items);
    *set = (struct jwks){0};
}

/* Checking a signature. */

bool jwk_fits(const struct jwk *key, const struct jws_algorithm *algorithm, struct slice id)
{
    return key->kind == algorithm->kind &&
           (!*key->algorithm || key->kind == &ed25519 ||
            strcmp(key->algorithm, algorithm->name) == 0) &&
           (!*key->id || !id.len || slice_equal(slice_of(key->id), id));
}

/* A JWT has the two numbers side by side, and OpenSSL wants them in DER. */
static void add_ecdsa_der(struct buf *out, struct slice signature)
{
    ECDSA_SIG *pair = mem_must(ECDSA_SIG_new());
    BIGNUM *r = number_of(slice_take(&signature, signature.len / 2));

    ECDSA_SIG_set0(pair, r, number_of(signature));

    uint8_t *der = NULL;
    int len = i2d_ECDSA_SIG(pair, &der);

    buf_add(out, (struct slice){mem_must(der), (size_t)len});
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
}

static bool use_pss(EVP_PKEY_CTX *context)
{
    return EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) == 1 &&
           EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) == 1;
}

bool jwk_verify(const struct jwk *key, const struct jws_algorithm *algorithm, const struct jws *jws)
{
    AUTO_BUF struct buf der = {0};
    struct slice signature = buf_slice(&jws->signature);
    size_t half = key->kind->part_size;

    if (signature.len != (half ? 2 * half : (size_t)EVP_PKEY_get_size(key->key)))
        return false;
    if (key->kind->make == make_ec) {
        add_ecdsa_der(&der, signature);
        signature = buf_slice(&der);
    }

    EVP_MD_CTX *check = mem_must(EVP_MD_CTX_new());
    EVP_PKEY_CTX *context;
    bool is_good =
        EVP_DigestVerifyInit_ex(check, &context, algorithm->digest, NULL, NULL, key->key, NULL) ==
            1 &&
        (!algorithm->is_pss || use_pss(context)) &&
        EVP_DigestVerify(check, (const uint8_t *)signature.ptr, signature.len,
                         (const uint8_t *)jws->signed_text.ptr, jws->signed_text.len) == 1;

    EVP_MD_CTX_free(check);
    ERR_clear_error();
    return is_good;
}
