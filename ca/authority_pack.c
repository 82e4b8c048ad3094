/* The key goes as OpenSSL's own list of parameters. Writing DER would start its encoders, which
 * takes longer than making the key did. */
#include "ca/authority_pack.h"

#include <openssl/err.h>
#include <openssl/x509.h>

static void pack_chain(struct buf *out, const STACK_OF(X509) *chain)
{
    pack_number(out, (uint64_t)sk_X509_num(chain));
    for (int i = 0; i < sk_X509_num(chain); i++) {
        unsigned char *der = NULL;
        int len = i2d_X509(sk_X509_value(chain, i), &der);

        pack_bytes(out, (struct slice){mem_must(der), (size_t)len});
        OPENSSL_free(der);
    }
}

void authority_pack(struct buf *out, const struct authority *authority)
{
    EVP_PKEY *key = authority_key(authority);
    OSSL_PARAM *parameters = NULL;

    if (!key)
        return;
    if (!EVP_PKEY_todata(key, EVP_PKEY_KEYPAIR, &parameters))
        mem_fail();
    pack_chain(out, authority_chain(authority));
    pack_string(out, EVP_PKEY_get0_type_name(key));
    for (OSSL_PARAM *each = parameters; each->key; each++) {
        pack_string(out, each->key);
        pack_number(out, each->data_type);
        pack_bytes(out, (struct slice){each->data, each->data_size});
        explicit_bzero(each->data, each->data_size);
    }
    OSSL_PARAM_free(parameters);
}

static EVP_PKEY *unpack_key(struct unpacker *in)
{
    AUTO_FREE char *type = unpack_string(in, false);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    VEC(OSSL_PARAM) parameters = {0};
    EVP_PKEY *key = NULL;

    while (in->rest.len && !in->has_failed) {
        char *name = unpack_string(in, false);
        unsigned kind = (unsigned)unpack_number(in);
        struct slice value = unpack_bytes(in);
        char *copy = mem_alloc(value.len + 1); /* aligned, and with a terminator */

        memcpy(copy, value.ptr, value.len);
        VEC_PUSH(parameters, (OSSL_PARAM){name, kind, copy, value.len, OSSL_PARAM_UNMODIFIED});
    }
    VEC_PUSH(parameters, OSSL_PARAM_construct_end());
    if (unpack_is_whole(in) && context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, parameters.items);
    FOR_EACH (each, parameters) {
        OPENSSL_cleanse(each->data, each->data_size);
        free(each->data);
        free((char *)each->key);
    }
    free(parameters.items);
    EVP_PKEY_CTX_free(context);
    return key;
}

struct authority *authority_unpack(struct slice packed)
{
    struct unpacker in = {.rest = packed};
    STACK_OF(X509) *chain = mem_must(sk_X509_new_null());

    for (size_t left = unpack_count(&in); left; left--) {
        struct slice der = unpack_bytes(&in);
        X509 *each = d2i_X509(NULL, &(const uint8_t *){(const uint8_t *)der.ptr}, (long)der.len);

        if (unpack_expect(&in, each))
            certificates_add(chain, each);
        X509_free(each);
    }

    EVP_PKEY *key = sk_X509_num(chain) ? unpack_key(&in) : NULL;

    ERR_clear_error();
    if (key)
        return authority_adopt(key, chain, NULL);
    certificates_free(chain);
    return NULL;
}
