#include "net/forwarded_port.h"

#include <errno.h>

#include "base/file.h"
#include "base/mem.h"

static bool listen_on(struct forwarded_ports *ports, struct forwarded_port port, sa_family_t family,
                      int fd)
{
    struct address loopback = address_loopback(family);
    union socket_address local;
    socklen_t len = address_to_socket(&loopback, port.leads_out ? port.inner : port.outer, &local);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, &local.any, len) != 0 || listen(fd, SOMAXCONN) != 0) {
        fd_close(&fd);
        return false;
    }
    port.family = family;
    port.listener = fd;
    VEC_PUSH(*ports, port);
    return true;
}

bool forwarded_ports_listen(struct forwarded_ports *ports, struct forwarded_port port, int v4,
                            int v6)
{
    if (!listen_on(ports, port, AF_INET, v4)) {
        fd_close(&v6);
        return false;
    }
    if (v6 < 0 || listen_on(ports, port, AF_INET6, v6) || errno == EADDRNOTAVAIL)
        return true;
    forwarded_ports_truncate(ports, ports->count - 1);
    return false;
}

void forwarded_ports_truncate(struct forwarded_ports *ports, size_t count)
{
    while (ports->count > count)
        fd_close(&ports->items[--ports->count].listener);
}

void forwarded_ports_close(struct forwarded_ports *ports)
{
    forwarded_ports_truncate(ports, 0);
    free(STEAL(ports->items));
}
