#include "net/listen.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/endpoint.h"
#include "base/file.h"
#include "base/mem.h"

static bool parse_path(struct slice path, struct listen_address *address, struct error *error)
{
    if (path.len == 0 || path.len >= sizeof(address->local.sun_path))
        return error_set(error, "a socket's path takes 1 to %zu bytes, and '%s' does not",
                         sizeof(address->local.sun_path) - 1, address->text);
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path, path.ptr, path.len);
    address->size = sizeof(address->local);
    return true;
}

bool listen_address_parse(const char *text, struct listen_address *address, struct error *error)
{
    struct slice rest = slice_of(text);

    memset(address, 0, sizeof(*address));
    address->text = text;
    if (slice_skip(&rest, S("unix:")) || (strchr(text, '/') && !strstr(text, "://")))
        return parse_path(rest, address, error);

    AUTO_FREE char *expanded = slice_starts(rest, S(":")) ? mem_format("0.0.0.0%s", text)
                               : slice_skip(&rest, S("localhost:"))
                                   ? mem_format("127.0.0.1:%s", rest.ptr)
                                   : mem_strdup(text);
    struct endpoint endpoint;
    struct address ip;

    if (!endpoint_parse(SCHEME_TCP, slice_of(expanded), &endpoint) ||
        !address_parse(hostname_slice(&endpoint.host), &ip))
        return error_set(error,
                         "'%s' is not an address and port such as 127.0.0.1:8080, nor a socket's "
                         "path such as ./keymoat.sock",
                         text);
    address->size = address_to_socket(&ip, endpoint.port, &address->ip);
    return true;
}

bool listen_address_is_local(const struct listen_address *address)
{
    if (address->ip.any.sa_family == AF_INET)
        return ntohl(address->ip.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return address->ip.any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&address->ip.v6.sin6_addr);
}

static void remove_if_stale(const struct listen_address *address)
{
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat info;

    if (probe >= 0 && lstat(address->local.sun_path, &info) == 0 && S_ISSOCK(info.st_mode) &&
        connect(probe, &address->ip.any, address->size) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
}

int listen_on(const struct listen_address *address, struct error *error)
{
    sa_family_t family = address->ip.any.sa_family;

    if (family == AF_UNIX)
        remove_if_stale(address);

    /* A Unix socket's file takes its mode from the socket. */
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        (family != AF_UNIX || fchmod(fd, 0600) == 0) &&
        bind(fd, &address->ip.any, address->size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;

    int cause = errno;

    error_errno(error, "cannot listen on %s", address->text);
    fd_close(&fd);
    errno = cause;
    return -1;
}
