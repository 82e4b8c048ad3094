#include "net/client_cert.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct client_cert {
    X509 *leaf;
    STACK_OF(X509) *chain;
    EVP_PKEY *key;
};

static BIO *open_pem(const struct route_files *files, const char *path)
{
    struct slice content = route_files_find(files, path);

    return mem_must(BIO_new_mem_buf(content.ptr, (int)content.len));
}

/* OpenSSL would otherwise ask on the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it is a pem_password_cb */
static int decline(UNUSED char *room, UNUSED int size, UNUSED int writes, void *was_asked)
{
    *(bool *)was_asked = true;
    return -1;
}

static bool read_certificates(struct client_cert *cert, const struct route_files *files,
                              const char *path, struct error *error)
{
    BIO *text = open_pem(files, path);
    bool is_encrypted = false;

    cert->chain = mem_must(sk_X509_new_null());
    for (X509 *next; (next = PEM_read_bio_X509(text, NULL, decline, &is_encrypted));)
        if (!sk_X509_push(cert->chain, next))
            mem_fail();
    BIO_free(text);
    cert->leaf = sk_X509_shift(cert->chain);
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return error_set(error, "%s holds a damaged certificate", path);
    return cert->leaf || error_set(error,
                                   "%s holds no PEM certificate for 'client_cert'; convert a .p12 "
                                   "or .pfx with: openssl pkcs12 -nodes -in FILE",
                                   path);
}

static bool read_key(struct client_cert *cert, const struct route_files *files, const char *path,
                     struct error *error)
{
    BIO *text = open_pem(files, path);
    bool is_encrypted = false;

    cert->key = PEM_read_bio_PrivateKey(text, NULL, decline, &is_encrypted);
    BIO_free(text);
    if (cert->key)
        return true;

    /* The traditional form names its cipher, and OpenSSL gives up before it asks: see main.c. */
    if (is_encrypted || slice_contains(route_files_find(files, path), S("Proc-Type: 4,ENCRYPTED")))
        return error_set(error,
                         "the key in %s is encrypted; write a copy with no passphrase: openssl "
                         "pkey -in FILE -out COPY",
                         path);
    return error_set(error, "%s holds no PEM private key; name the key's file in 'client_key'",
                     path);
}

/* The system's security level may rule out a small key or an old digest. */
static bool check_strength(const struct client_cert *cert, const char *path, struct error *error)
{
    SSL_CTX *trial = mem_must(SSL_CTX_new(TLS_client_method()));
    bool is_usable = SSL_CTX_use_cert_and_key(trial, cert->leaf, cert->key, cert->chain, 1) == 1;
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());

    SSL_CTX_free(trial);
    return is_usable || error_set(error, "the certificate in %s cannot be used: %s", path,
                                  reason ? reason : "OpenSSL refuses it");
}

struct client_cert *client_cert_load(const struct route *route, const struct route_files *files,
                                     struct error *error)
{
    const char *cert_path = route->client_cert, *key_path = route->client_key;
    struct client_cert *cert = NEW(struct client_cert);
    bool is_loaded = read_certificates(cert, files, cert_path, error) &&
                     read_key(cert, files, key_path, error) &&
                     (X509_check_private_key(cert->leaf, cert->key) == 1 ||
                      error_set(error,
                                "the key in %s does not match the first certificate in %s; name "
                                "the key that it was issued for, and put its chain after it",
                                key_path, cert_path)) &&
                     check_strength(cert, cert_path, error);

    ERR_clear_error();
    if (!is_loaded)
        client_cert_free(STEAL(cert));
    return cert;
}

void client_cert_free(struct client_cert *cert)
{
    if (!cert)
        return;
    X509_free(cert->leaf);
    sk_X509_pop_free(cert->chain, X509_free);
    EVP_PKEY_free(cert->key);
    free(cert);
}

bool client_cert_offer(const struct client_cert *cert, SSL *tls)
{
    return SSL_use_cert_and_key(tls, cert->leaf, cert->key, cert->chain, 1) == 1;
}

const char *client_cert_complaint(unsigned long error)
{
    switch (ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) - SSL_AD_REASON_OFFSET : 0) {
    case SSL_AD_CERTIFICATE_REQUIRED:
        return "it demands a client certificate; give the service 'client_cert' and 'client_key'";
    case SSL_AD_CERTIFICATE_EXPIRED:
        return "it says that the client certificate has expired; renew 'client_cert'";
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_CERTIFICATE_REVOKED:
    case SSL_AD_CERTIFICATE_UNKNOWN:
    case SSL_AD_UNKNOWN_CA:
    case SSL_AD_UNSUPPORTED_CERTIFICATE:
        return "it wants a client certificate that it trusts; check the service's 'client_cert'";
    default:
        return NULL;
    }
}
