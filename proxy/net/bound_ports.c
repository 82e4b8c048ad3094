#include "net/bound_ports.h"

#include <stdio.h>

#include "base/mem.h"
#include "net/socket_table.h"

static bool describes(const char *line, const struct address *address, uint16_t port)
{
    AUTO_BUF struct buf local = {0};

    buf_add(&local, S(": "));
    socket_table_add_end(&local, address, port);
    return strstr(line, buf_string(&local)) != NULL;
}

/* Listeners have no peer, and the state 0A. They come first, after a heading, so the far longer
 * list of connections is not read. */
static bool is_listed(pid_t process, sa_family_t family, uint16_t port)
{
    const struct address loopback = address_loopback(family), any = {.family = family};
    const struct address mapped = {AF_INET6, {[10] = 0xff, 0xff, 127, 0, 0, 1}}; /* as Java binds */
    AUTO_FREE char *path = mem_format("/proc/%d/net/tcp%s", process, family == AF_INET ? "" : "6");
    FILE *table = fopen(path, "re");
    bool is_found = false;
    char line[256];

    if (!table)
        return false;
    if (fgets(line, sizeof(line), table))
        while (!is_found && fgets(line, sizeof(line), table) && strstr(line, ":0000 0A "))
            is_found = describes(line, &loopback, port) || describes(line, &any, port) ||
                       describes(line, &mapped, port);
    fclose(table);
    return is_found;
}

bool bound_ports_has_loopback(pid_t process, uint16_t port)
{
    return is_listed(process, AF_INET, port) || is_listed(process, AF_INET6, port);
}
