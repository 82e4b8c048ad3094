/* Making the root and its leaves. Both carry all that RFC 5280 asks for, key identifiers and key
 * usage included: most clients overlook their absence, but Python 3.13 refuses the chain. */
#include "ca/authority.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/encode.h"
#include "base/mem.h"

struct authority {
    X509 *certificate; /* the first of `chain` */
    EVP_PKEY *key;
    STACK_OF(X509) *chain, *roots;
};

struct extension {
    int nid; /* 0 ends a list */
    const char *value;
};

static const struct extension root_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};

static const struct extension leaf_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *list)
{
    X509V3_CTX context = {0};

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; list->nid; list++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, list->nid, list->value);
        bool added = extension && X509_add_ext(certificate, extension, -1);

        X509_EXTENSION_free(extension);
        if (!added)
            return false;
    }
    return true;
}

static bool add_to_subject(X509 *certificate, int nid, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), nid, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool add_alternative_name(X509 *certificate, const struct hostname *host)
{
    /* A hostname holds no comma, so it cannot add a name of its own to this list. */
    AUTO_FREE char *value = mem_format("%s:%s", host->is_address ? "IP" : "DNS", host->text);

    return add_extensions(certificate, NULL,
                          (struct extension[]){{NID_subject_alt_name, value}, {0}});
}

static bool set_random_serial(X509 *certificate)
{
    unsigned char serial[16];

    if (RAND_bytes(serial, sizeof(serial)) != 1)
        return false;
    serial[0] |= 1; /* DER allows no leading zero */
    return ASN1_STRING_set(X509_get_serialNumber(certificate), serial, sizeof(serial));
}

/* Given one of a provider's keys, OpenSSL 3.0 fills in a certificate by way of its encoders and
 * decoders, which triples the cost of each certificate, and a start makes one. A key of the older
 * kind goes straight in, so that is tried first. */
static bool set_public_key(X509 *certificate, EVP_PKEY *key)
{
    EVP_PKEY *plain = mem_must(EVP_PKEY_new());
    unsigned char *point = NULL;
    size_t len = EVP_PKEY_get1_encoded_public_key(key, &point);
    bool is_set = len && EVP_PKEY_set_type(plain, EVP_PKEY_EC) &&
                  EVP_PKEY_copy_parameters(plain, key) == 1 &&
                  EVP_PKEY_set1_encoded_public_key(plain, point, len) == 1 &&
                  X509_set_pubkey(certificate, plain);

    OPENSSL_free(point);
    EVP_PKEY_free(plain);
    ERR_clear_error();
    return is_set || X509_set_pubkey(certificate, key);
}

/* What a root and a leaf have in common. */
static bool fill_in(X509 *certificate, EVP_PKEY *key, time_t now, int days_back, int days)
{
    return X509_set_version(certificate, X509_VERSION_3) && set_random_serial(certificate) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -days_back, 0, &now) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, &now) &&
           set_public_key(certificate, key) &&
           add_to_subject(certificate, NID_organizationName, "keymoat");
}

static bool sign(const struct authority *authority, X509 *certificate,
                 const struct extension *extensions)
{
    return X509_set_issuer_name(certificate, X509_get_subject_name(authority->certificate)) &&
           add_extensions(certificate, authority->certificate, extensions) &&
           X509_sign(certificate, authority->key, EVP_sha256()) > 0;
}

/* Clients find a root by its name, so no two may share one. */
static bool name_root(X509 *root)
{
    const unsigned char *serial = ASN1_STRING_get0_data(X509_get_serialNumber(root));
    AUTO_BUF struct buf name = {0};

    buf_add(&name, S("keymoat CA "));
    encode_hex(&name, (struct slice){(const char *)serial, 8});
    return add_to_subject(root, NID_commonName, buf_string(&name));
}

/* Clients hold on to a root, so it must stay valid however far the clock is set back. */
struct authority *authority_generate(struct error *error)
{
    STACK_OF(X509) *chain = mem_must(sk_X509_new_null());

    if (!sk_X509_push(chain, mem_must(X509_new())))
        mem_fail();

    struct authority *authority =
        authority_adopt(EVP_EC_gen("P-256"), chain, mem_must(X509_chain_up_ref(chain)));

    if (authority->key &&
        fill_in(authority->certificate, authority->key, time(NULL), AUTHORITY_DAYS,
                AUTHORITY_DAYS) &&
        name_root(authority->certificate) &&
        sign(authority, authority->certificate, root_extensions))
        return authority;

    error_set(error,
              "cannot make a certificate authority; OpenSSL's configuration must allow ECDSA with "
              "P-256 and SHA-256 ('openssl errstr %lX' says what failed)",
              ERR_get_error());
    ERR_clear_error();
    authority_free(authority);
    return NULL;
}

struct authority *authority_adopt(EVP_PKEY *key, STACK_OF(X509) *chain, STACK_OF(X509) *roots)
{
    struct authority *authority = NEW(struct authority);

    *authority = (struct authority){sk_X509_value(chain, 0), key, chain, roots};
    return authority;
}

void authority_free(struct authority *authority)
{
    if (!authority)
        return;
    certificates_free(authority->chain);
    certificates_free(authority->roots);
    EVP_PKEY_free(authority->key);
    free(authority);
}

X509 *authority_certificate(const struct authority *authority)
{
    return authority->certificate;
}

EVP_PKEY *authority_key(const struct authority *authority)
{
    return authority->key;
}

STACK_OF(X509) *authority_chain(const struct authority *authority)
{
    return authority->chain;
}

STACK_OF(X509) *authority_roots(const struct authority *authority)
{
    return authority->roots;
}

X509 *authority_issue(const struct authority *authority, const struct hostname *host, EVP_PKEY *key,
                      time_t now)
{
    X509 *leaf = mem_must(X509_new());

    /* Clients match the alternative name. The common name is for people, where it fits. */
    if (fill_in(leaf, key, now, CLOCK_SLACK_DAYS, LEAF_DAYS) &&
        (host->len > ub_common_name || add_to_subject(leaf, NID_commonName, host->text)) &&
        add_alternative_name(leaf, host) && sign(authority, leaf, leaf_extensions))
        return leaf;
    ERR_clear_error();
    X509_free(leaf);
    return NULL;
}
