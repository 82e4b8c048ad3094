#include "conn/tls_server.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/mem.h"
#include "base/print.h"
#include "ca/authority_pack.h"

struct tls_server {
    struct slice packed_authority;
    struct authority *authority; /* unpacked for the first session */
    struct leaf_cache *leaves;
    SSL_CTX *context;
};

/* A client that offers only other protocols is told so (RFC 7301 section 3.2). */
static int choose_protocol(SSL *tls, const uint8_t **chosen, uint8_t *chosen_len,
                           const uint8_t *offered, unsigned offered_len, UNUSED void *argument)
{
    const char *own = SSL_get_app_data(tls);
    const char *supported = own ? own : "\x02h2\x08http/1.1\x08http/1.0";
    uint8_t *match;

    if (SSL_select_next_proto(&match, chosen_len, (const uint8_t *)supported,
                              (unsigned)strlen(supported), offered,
                              offered_len) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    *chosen = match;
    return SSL_TLSEXT_ERR_OK;
}

/* A root is not sent, since a client that lacks it has no use for it. */
static void add_intermediates(SSL_CTX *context, const STACK_OF(X509) *chain)
{
    for (int i = 0; i < sk_X509_num(chain); i++)
        if (X509_self_signed(sk_X509_value(chain, i), 0) != 1 &&
            !SSL_CTX_add_extra_chain_cert(context, mem_must(X509_dup(sk_X509_value(chain, i)))))
            mem_fail();
}

static SSL_CTX *new_context(const struct authority *authority)
{
    SSL_CTX *context = mem_must(SSL_CTX_new(TLS_server_method()));

    add_intermediates(context, authority_chain(authority));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

struct tls_server *tls_server_new(struct slice packed_authority)
{
    struct tls_server *server = NEW(struct tls_server);

    server->packed_authority = packed_authority;
    return server;
}

void tls_server_free(struct tls_server *server)
{
    SSL_CTX_free(server->context);
    leaf_cache_free(server->leaves);
    authority_free(server->authority);
    free(server);
}

/* A session copies its context's certificate. Setting one is slow, so it is skipped when the
 * host is the same as last time. */
static bool use_certificate(SSL_CTX *context, const struct leaf *leaf)
{
    return SSL_CTX_get0_certificate(context) == leaf->certificate ||
           SSL_CTX_use_cert_and_key(context, leaf->certificate, leaf->key, NULL, 1);
}

SSL *tls_server_session(struct tls_server *server, const struct hostname *host)
{
    struct error error = {"the worker cannot use the CA's key"};

    if (!server->authority)
        server->authority = authority_unpack(server->packed_authority);
    if (server->authority && !server->leaves)
        server->leaves = leaf_cache_new(server->authority, &error);
    if (!server->leaves) {
        print_line(PRINT_ERROR, "%s", error.text);
        return NULL;
    }
    if (!server->context)
        server->context = new_context(server->authority);

    const struct leaf *leaf = leaf_cache_get(server->leaves, host, time(NULL));

    if (!leaf || !use_certificate(server->context, leaf)) {
        print_line(PRINT_ERROR, "cannot make a certificate for %s", host->text);
        ERR_clear_error();
        return NULL;
    }

    SSL *tls = mem_must(SSL_new(server->context));

    SSL_set_accept_state(tls);
    return tls;
}

void tls_server_speak(SSL *tls, const char *protocols)
{
    if (!SSL_set_app_data(tls, (void *)protocols))
        mem_fail();
}
