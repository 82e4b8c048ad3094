#include "net/verified_peer.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/mem.h"

struct verified_peer {
    struct endpoint endpoint;
};

static struct verified_peer *peer_new(const struct endpoint *endpoint)
{
    struct verified_peer *peer = NEW(struct verified_peer);

    peer->endpoint = *endpoint;
    return peer;
}

static bool is_issued_to(X509 *certificate, const struct hostname *host)
{
    if (host->is_address)
        return X509_check_ip_asc(certificate, host->text, 0) == 1;
    return X509_check_host(certificate, host->text, host->len, 0, NULL) == 1;
}

struct verified_peer *verified_peer_from_tls(const SSL *tls, const struct endpoint *endpoint)
{
    X509 *certificate = SSL_get0_peer_certificate(tls);
    bool verified = SSL_is_init_finished(tls) && certificate &&
                    SSL_get_verify_result(tls) == X509_V_OK &&
                    is_issued_to(certificate, &endpoint->host);

    return verified ? peer_new(endpoint) : NULL;
}

struct verified_peer *verified_peer_from_plaintext(const struct endpoint *endpoint)
{
    return scheme_is_verified(endpoint->scheme) ? NULL : peer_new(endpoint);
}

const struct endpoint *verified_peer_endpoint(const struct verified_peer *peer)
{
    return &peer->endpoint;
}

void verified_peer_free(struct verified_peer *peer)
{
    free(peer);
}
