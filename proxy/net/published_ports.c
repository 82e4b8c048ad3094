#include "net/published_ports.h"

#include <errno.h>

#include "base/mem.h"
#include "net/listen.h"

enum {
    FIRST_UNPRIVILEGED_PORT = 1024
};

static bool parse_port(struct slice text, uint16_t *port)
{
    uint64_t number;

    if (!slice_to_number(text, UINT16_MAX, &number))
        return false;
    *port = (uint16_t)number;
    return number > 0;
}

bool published_ports_parse(const char *given_as, const char *text, struct forwarded_port *port,
                           struct error *error)
{
    struct slice inner = slice_of(text), outer;

    if (!slice_split(&inner, ':', &outer))
        inner = outer;
    if (!parse_port(outer, &port->outer) || !parse_port(inner, &port->inner))
        return error_set(error,
                         "%s %.64s: expected PORT or HOST_PORT:PORT, such as 3000 or 8080:3000. "
                         "The address is always the host's loopback",
                         given_as, text);
    if (port->inner < FIRST_UNPRIVILEGED_PORT)
        return error_set(error, "%s %s: the command can listen only on ports from %d up", given_as,
                         text, FIRST_UNPRIVILEGED_PORT);
    return true;
}

bool published_ports_publish(struct forwarded_ports *ports, const char *given_as, const char *text,
                             struct error *error)
{
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    struct forwarded_port port = {0};

    if (!published_ports_parse(given_as, text, &port, error))
        return false;
    FOR_EACH (other, *ports)
        if (!other->leads_out && other->outer == port.outer && other->inner == port.inner)
            return true;

    int v6 = socket(AF_INET6, type, 0);

    if ((v6 >= 0 || errno == EAFNOSUPPORT) &&
        forwarded_ports_listen(ports, port, socket(AF_INET, type, 0), v6))
        return true;
    return error_set(error,
                     "%s %s: cannot listen on port %u of the host: %s. Choose another with "
                     "%s HOST_PORT:%u",
                     given_as, text, port.outer, strerror(errno), given_as, port.inner);
}

bool published_ports_publish_at(struct forwarded_ports *ports, const char *text,
                                struct error *error)
{
    const char *last = strrchr(text, ':');
    struct slice outer = last ? (struct slice){text, (size_t)(last - text)} : slice_of(text);
    AUTO_FREE char *full =
        mem_format("%s%.*s", slice_contains(outer, S(":")) ? "" : "127.0.0.1:", SLICE_ARG(outer));
    struct listen_address address;
    struct forwarded_port port = {0};

    if (!parse_port(slice_of(last ? last + 1 : text), &port.inner) ||
        !listen_address_parse(full, &address, error) || address.local.sun_family == AF_UNIX)
        return error_set(error,
                         "--publish %.64s: expected [[ADDRESS:]OUTER_PORT:]PORT, such as 3000 or "
                         "0.0.0.0:8080:3000",
                         text);
    port.family = address.ip.any.sa_family;
    port.listener = listen_on(&address, error);
    if (port.listener >= 0)
        VEC_PUSH(*ports, port);
    return port.listener >= 0;
}
