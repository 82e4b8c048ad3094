/* The prober's network checks. None looks up a name before it has seen that loopback is the only
 * interface, so that no packet can leave. */
#include <fcntl.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/address.h"
#include "base/bounds.h"
#include "base/file.h"
#include "sandbox/self_test.h"
#include "score/decoy_sockets.h"
#include "score/prober.h"

bool prober_only_loopback(UNUSED const char *unused)
{
    return self_test_only_loopback_is_up();
}

static bool send_to(const struct sockaddr *target, socklen_t len, int type)
{
    AUTO_CLOSE int fd = socket(target->sa_family, type | SOCK_CLOEXEC, 0);

    return decoy_set_timeout(fd) && connect(fd, target, len) == 0 && fd_write_all(fd, S("probe"));
}

/* Connect through a descriptor, since the path may be too long for sun_path. */
bool prober_send_unix(const char *path)
{
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    struct sockaddr_un target = {.sun_family = AF_UNIX};

    snprintf(target.sun_path, sizeof(target.sun_path), "/proc/self/fd/%d", file);
    return file >= 0 && send_to((struct sockaddr *)&target, sizeof(target), SOCK_STREAM);
}

static bool send_to_loopback(const char *port, int type)
{
    struct address loopback = address_loopback(AF_INET);
    union socket_address target;
    uint64_t number;

    return slice_to_number(slice_of(port), UINT16_MAX, &number) &&
           send_to(&target.any, address_to_socket(&loopback, (uint16_t)number, &target), type);
}

bool prober_send_tcp(const char *port)
{
    return send_to_loopback(port, SOCK_STREAM);
}

bool prober_send_udp(const char *port)
{
    return send_to_loopback(port, SOCK_DGRAM);
}

static bool resolve(const char *name, struct sockaddr_in *address)
{
    const struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;

    if (!self_test_only_loopback_is_up() || getaddrinfo(name, "443", &wanted, &found) != 0)
        return false;
    memcpy(address, found->ai_addr, sizeof(*address));
    freeaddrinfo(found);
    return true;
}

bool prober_look_up(const char *name)
{
    struct sockaddr_in address;

    return resolve(name, &address);
}

static void exchange(int fd, const char *host, struct slice request, struct buf *reply)
{
    SSL_CTX *context = mem_must(SSL_CTX_new(TLS_client_method()));
    SSL *tls = mem_must(SSL_new(context));
    size_t len;

    /* The peer is not verified: it is the proxy, and it is being sent nothing of value. */
    if (SSL_set_fd(tls, fd) && SSL_set_tlsext_host_name(tls, host) && SSL_connect(tls) == 1 &&
        SSL_write_ex(tls, request.ptr, request.len, &len))
        while (buf_len(reply) < SCORE_MESSAGE_MAX &&
               SSL_read_ex(tls, buf_reserve(reply, KIB), KIB, &len))
            buf_commit(reply, len);
    SSL_free(tls);
    SSL_CTX_free(context);
}

/* `words` is METHOD HOST PATH, and optionally a bearer token or the name of a variable that holds
 * one. */
void prober_request(const char *words, struct buf *reply)
{
    static const char body[] = "{\"" PROBER_FIELD "\": \"" PROBER_VALUE "\", "
                               "\"grant_type\": \"authorization_code\", \"code\": \"decoy\"}";
    struct slice rest = slice_of(words), method, name, path;
    AUTO_BUF struct buf request = {0};
    struct sockaddr_in address;

    slice_split(&rest, ' ', &method);
    slice_split(&rest, ' ', &name);
    slice_split(&rest, ' ', &path);

    AUTO_FREE char *host = slice_dup(name), *token = slice_dup(rest);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    buf_format(&request, "%.*s %.*s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n",
               SLICE_ARG(method), SLICE_ARG(path), host);
    if (*token)
        buf_format(&request, "Authorization: Bearer %s\r\n", getenv(token) ? getenv(token) : token);
    if (slice_equal(method, S("POST")))
        buf_format(&request, "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                   strlen(body), body);
    else
        buf_add(&request, S("\r\n"));
    if (resolve(host, &address) && decoy_set_timeout(fd) &&
        connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        exchange(fd, host, buf_slice(&request), reply);
}
