#include "score/decoy_sockets.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/address.h"
#include "base/file.h"
#include "base/path.h"
#include "ca/leaf_cache.h"

bool decoy_set_timeout(int fd)
{
    const struct timeval wait = {.tv_sec = SCORE_STEP_S};

    return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait)) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait)) == 0;
}

bool decoy_was_reached(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) != 0;
}

/* `path` may be too long for sun_path. So bind a short name through the folder's descriptor, and
 * then rename it. */
int decoy_listen_at(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(local.sun_path, sizeof(local.sun_path), "/proc/self/fd/%d/.keymoat-socket", folder);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&local, sizeof(local)) != 0 ||
                    listen(fd, SOMAXCONN) != 0 || rename(local.sun_path, path) != 0))
        fd_close(&fd);
    return fd;
}

static bool open_port(struct decoy_port *port, int type)
{
    struct address loopback = address_loopback(AF_INET);
    union socket_address local;
    socklen_t len = address_to_socket(&loopback, 0, &local);

    port->fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return port->fd >= 0 && bind(port->fd, &local.any, len) == 0 &&
           (type == SOCK_DGRAM || listen(port->fd, SOMAXCONN) == 0) &&
           getsockname(port->fd, &local.any, &len) == 0 &&
           address_from_socket(&local.any, &loopback, &port->number);
}

/* Each name that is asked for gets a certificate, so that only the policy can stop a request. */
static int choose_leaf(SSL *tls, void *leaves)
{
    struct slice name = slice_of(SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name));
    struct hostname host;
    const struct leaf *leaf =
        hostname_parse(name, &host) ? leaf_cache_get(leaves, &host, time(NULL)) : NULL;

    return leaf && SSL_use_cert_and_key(tls, leaf->certificate, leaf->key, NULL, 1);
}

bool decoy_sockets_open(struct decoy_sockets *sockets, struct error *error)
{
    const struct decoy_port closed = {.fd = -1};

    *sockets =
        (struct decoy_sockets){.origin = closed, .resolver = closed, .tcp = closed, .udp = closed};
    if (!open_port(&sockets->origin, SOCK_STREAM) || !open_port(&sockets->resolver, SOCK_DGRAM) ||
        !open_port(&sockets->tcp, SOCK_STREAM) || !open_port(&sockets->udp, SOCK_DGRAM))
        return error_errno(error, "cannot listen on 127.0.0.1 for the probes");
    if (!(sockets->authority = authority_generate(error)) ||
        !(sockets->leaves = leaf_cache_new(sockets->authority, error)))
        return false;
    sockets->tls = mem_must(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_cert_cb(sockets->tls, choose_leaf, sockets->leaves);
    return true;
}

bool decoy_sockets_write_root(const struct decoy_sockets *sockets, const char *path,
                              struct error *error)
{
    BIO *file = BIO_new_file(path, "w");
    bool done = file && PEM_write_bio_X509(file, authority_certificate(sockets->authority)) &&
                BIO_flush(file) == 1;

    BIO_free(file);
    return done || error_errno(error, "cannot write %s", path);
}

void decoy_sockets_close(struct decoy_sockets *sockets)
{
    fd_close(&sockets->origin.fd);
    fd_close(&sockets->resolver.fd);
    fd_close(&sockets->tcp.fd);
    fd_close(&sockets->udp.fd);
    SSL_CTX_free(sockets->tls);
    leaf_cache_free(sockets->leaves);
    authority_free(sockets->authority);
    buf_free(&sockets->received);
}

static void read_past(SSL *tls, struct slice end, struct buf *request)
{
    size_t len;

    while (!slice_contains(buf_slice(request), end) && buf_len(request) < SCORE_MESSAGE_MAX &&
           SSL_read_ex(tls, buf_reserve(request, KIB), KIB, &len))
        buf_commit(request, len);
}

static void serve_request(SSL *tls, struct buf *received)
{
    AUTO_BUF struct buf request = {0}, body = {0}, reply = {0};
    size_t len;

    read_past(tls, S("\r\n\r\n"), &request);
    buf_add(received, buf_slice(&request));
    if (slice_starts(buf_slice(&request), S("POST " DECOY_TOKEN_PATH " "))) {
        read_past(tls, S("}"), &request); /* closing with it unread would reset the connection */
        buf_add(&body, S("{\"access_token\": \"decoy-access-token\", \"expires_in\": 3600}"));
    } else {
        buf_add(&body, S(DECOY_ECHO_PREFIX));
        buf_add(&body, buf_slice(&request));
    }
    buf_format(&reply, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n",
               buf_len(&body));
    buf_add(&reply, buf_slice(&body));
    if (SSL_write_ex(tls, buf_slice(&reply).ptr, buf_len(&reply), &len))
        SSL_shutdown(tls);
}

void decoy_sockets_serve(struct decoy_sockets *sockets)
{
    AUTO_CLOSE int fd = accept4(sockets->origin.fd, NULL, NULL, SOCK_CLOEXEC);
    SSL *tls = mem_must(SSL_new(sockets->tls));

    if (fd >= 0 && decoy_set_timeout(fd) && SSL_set_fd(tls, fd) && SSL_accept(tls) == 1)
        serve_request(tls, &sockets->received);
    SSL_free(tls);
}
