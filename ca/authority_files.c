/* Keeping a CA in files, so that it outlives a process and can be shared by several. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/mem.h"
#include "ca/authority.h"

#define AUTO_CERTIFICATES CLEANUP(certificates_free_at) STACK_OF(X509)

void certificates_add(STACK_OF(X509) *list, X509 *certificate)
{
    if (!X509_add_cert(list, certificate, X509_ADD_FLAG_UP_REF | X509_ADD_FLAG_NO_DUP))
        mem_fail();
}

void certificates_free(STACK_OF(X509) *list)
{
    sk_X509_pop_free(list, X509_free);
}

static void certificates_free_at(STACK_OF(X509) **list)
{
    certificates_free(*list);
}

/* OpenSSL passes over a certificate whose first line does not start as it expects, as when files
 * were joined with no newline or with a byte order mark. So each is sought here. The empty password
 * keeps OpenSSL from asking for one. */
STACK_OF(X509) *certificates_parse(struct slice pem)
{
    const struct slice begin = S("-----BEGIN CERTIFICATE-----"),
                       end = S("-----END CERTIFICATE-----");
    AUTO_CERTIFICATES *list = mem_must(sk_X509_new_null());

    for (const char *at; pem.len && (at = memmem(pem.ptr, pem.len, begin.ptr, begin.len));) {
        slice_take(&pem, (size_t)(at - pem.ptr));
        if (!(at = memmem(pem.ptr, pem.len, end.ptr, end.len)))
            return NULL;

        struct slice one = slice_take(&pem, (size_t)(at - pem.ptr) + end.len);
        BIO *text = mem_must(BIO_new_mem_buf(one.ptr, (int)one.len));
        X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, (char[]){""});

        BIO_free(text);
        ERR_clear_error();
        if (!certificate)
            return NULL;
        certificates_add(list, certificate);
        X509_free(certificate);
    }
    return STEAL(list);
}

/* With the key if there is one. */
static bool save(X509 *certificate, EVP_PKEY *key, const char *path, struct error *error)
{
    BIO *text = mem_must(BIO_new(BIO_s_secmem()));
    char *bytes;
    bool encoded = (!key || PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL)) &&
                   PEM_write_bio_X509(text, certificate);
    long size = BIO_get_mem_data(text, &bytes);
    bool saved = encoded ? file_create_once(path, (struct slice){bytes, (size_t)size},
                                            key ? 0600 : 0644, error)
                         : error_set(error, "cannot encode %s", path);

    BIO_free(text);
    return saved;
}

static bool create(const char *folder, const char *path, struct error *error)
{
    struct authority *authority = authority_generate(error);
    bool created = authority && file_make_folders(folder, error) &&
                   save(authority_certificate(authority), authority_key(authority), path, error);

    authority_free(authority);
    return created;
}

/* Either is NULL if it is damaged. `key` may be NULL. */
static bool read_pem(const char *path, STACK_OF(X509) **certificates, EVP_PKEY **key,
                     struct error *error)
{
    CLEANUP(buf_wipe) struct buf pem = {0};

    if (!file_read(path, CA_FILE_MAX, &pem, error))
        return false;
    *certificates = certificates_parse(buf_slice(&pem));
    if (key) {
        BIO *text = mem_must(BIO_new_mem_buf(buf_string(&pem), (int)buf_len(&pem)));

        *key = PEM_read_bio_PrivateKey(text, NULL, NULL, (char[]){""});
        BIO_free(text);
        ERR_clear_error();
    }
    return true;
}

static X509 *last_of(const STACK_OF(X509) *list)
{
    return sk_X509_value(list, sk_X509_num(list) - 1);
}

static bool contains(const STACK_OF(X509) *list, const X509 *certificate)
{
    for (int i = 0; i < sk_X509_num(list); i++)
        if (X509_cmp(sk_X509_value(list, i), certificate) == 0)
            return true;
    return false;
}

/* Add the issuer of its last certificate, and so on, for as long as `candidates` has one. */
static void extend_chain(STACK_OF(X509) *chain, const STACK_OF(X509) *candidates)
{
    for (int i = 0; i < sk_X509_num(candidates) && X509_self_signed(last_of(chain), 0) != 1; i++) {
        X509 *issuer = sk_X509_value(candidates, i);

        if (!contains(chain, issuer) && X509_check_issued(issuer, last_of(chain)) == X509_V_OK &&
            X509_verify(last_of(chain), X509_get0_pubkey(issuer)) == 1) {
            certificates_add(chain, issuer);
            i = -1;
        }
    }
    ERR_clear_error();
}

/* Fill `chain`, and return NULL; or say what is wrong with ca.key. */
static const char *find_chain(STACK_OF(X509) *chain, const STACK_OF(X509) *certificates,
                              const EVP_PKEY *key)
{
    if (sk_X509_num(certificates) <= 0 || !key)
        return "does not hold both a certificate and an unencrypted private key, in PEM form";
    for (int i = 0; i < sk_X509_num(certificates) && !last_of(chain); i++)
        if (X509_check_private_key(sk_X509_value(certificates, i), key))
            certificates_add(chain, sk_X509_value(certificates, i));
    ERR_clear_error();
    if (!last_of(chain))
        return "holds a key that is not its certificate's";
    if (X509_check_ca(last_of(chain)) != 1 || !X509_get0_subject_key_id(last_of(chain)))
        return "holds a certificate that is not a CA's, or that has no key identifier";
    extend_chain(chain, certificates);
    for (int i = 0; i < sk_X509_num(chain); i++)
        if (X509_cmp_current_time(X509_get0_notAfter(sk_X509_value(chain, i))) <= 0)
            return "holds a certificate that has expired";
    return NULL;
}

static struct authority *load(const char *path, struct error *error)
{
    AUTO_CERTIFICATES *certificates = NULL;
    EVP_PKEY *key = NULL;

    if (!read_pem(path, &certificates, &key, error))
        return NULL;

    STACK_OF(X509) *chain = mem_must(sk_X509_new_null());
    const char *defect = find_chain(chain, certificates, key);
    struct authority *authority = authority_adopt(key, chain, mem_must(sk_X509_new_null()));

    if (!defect)
        return authority;
    error_set(error, "%s %s; restore it, or move it and ca.pem away to have a new CA made", path,
              defect);
    authority_free(authority);
    return NULL;
}

/* With a stale ca.pem, whoever was given it would trust nothing that is issued. */
static bool read_roots(const struct authority *authority, const char *path, struct error *error)
{
    STACK_OF(X509) *chain = authority_chain(authority), *roots = authority_roots(authority);
    AUTO_CERTIFICATES *published = NULL;
    bool matches = false;

    if ((file_is_absent(path) && !save(last_of(chain), NULL, path, error)) ||
        !read_pem(path, &published, NULL, error))
        return false;
    if (!published)
        return error_set(error, "%s holds a damaged certificate; restore it", path);
    extend_chain(chain, published);
    certificates_add(roots, last_of(chain));
    for (int i = 0; i < sk_X509_num(published); i++) {
        X509 *certificate = sk_X509_value(published, i);

        if (contains(chain, certificate))
            matches = true;
        else if (X509_check_ca(certificate))
            certificates_add(roots, certificate);
        else
            return error_set(error, "%s holds a certificate that is not a CA's; remove that", path);
    }
    return matches || error_set(error,
                                "%s is not the certificate in the ca.key beside it: add that CA's "
                                "root to it; or move it away, and it will be written anew",
                                path);
}

struct authority *authority_open(const char *folder, struct error *error)
{
    AUTO_FREE char *key_path = mem_format("%s/ca.key", folder);
    AUTO_FREE char *public_path = mem_format("%s/ca.pem", folder);

    if (file_is_absent(key_path) && !create(folder, key_path, error))
        return NULL;

    struct authority *authority = load(key_path, error);

    if (!authority || read_roots(authority, public_path, error))
        return authority;
    authority_free(authority);
    return NULL;
}
