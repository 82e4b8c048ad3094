#include "net/socket_table.h"

#include <stdio.h>
#include <unistd.h>

#include "base/bounds.h"
#include "net/peer_user.h"

enum {
    COLUMN_USER = 7,
    COLUMN_INODE = 9,
};

struct end {
    struct address address;
    uint16_t port;
};

enum owner {
    OWNER_UNKNOWN,
    OWNER_SELF,
    OWNER_OTHER,
};

/* The kernel prints an address as words of 32 bits in this machine's byte order. */
void socket_table_add_end(struct buf *out, const struct address *address, uint16_t port)
{
    for (size_t at = 0; at < address_bytes(address).len; at += sizeof(uint32_t)) {
        uint32_t word;

        memcpy(&word, address->bytes + at, sizeof(word));
        buf_format(out, "%08X", word);
    }
    buf_format(out, ":%04X ", port);
}

/* Java reaches an IPv4 address from an IPv6 socket, which is listed with both ends mapped. */
static void add_end(struct buf *out, const struct end *end, sa_family_t table)
{
    struct address mapped = {AF_INET6, {[10] = 0xff, 0xff}};

    memcpy(mapped.bytes + 12, end->address.bytes, 4);
    socket_table_add_end(out, end->address.family == table ? &end->address : &mapped, end->port);
}

static uint64_t read_column(struct slice line, unsigned column)
{
    struct slice word = {0};
    uint64_t number;

    for (unsigned i = 0; i <= column; i++) {
        line = slice_trim(line);
        slice_split(&line, ' ', &word);
    }
    return slice_to_number(word, UINT32_MAX, &number) ? number : UINT64_MAX;
}

/* A socket that has been closed has no inode, and claims to be root's. */
static enum owner search(sa_family_t family, const struct end *from, const struct end *to)
{
    FILE *table = fopen(family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", "re");
    AUTO_BUF struct buf ends = {0};
    enum owner owner = OWNER_UNKNOWN;
    char line[256];

    if (!table)
        return OWNER_UNKNOWN;
    buf_add(&ends, S(": "));
    add_end(&ends, from, family);
    add_end(&ends, to, family);
    while (owner == OWNER_UNKNOWN && fgets(line, sizeof(line), table))
        if (strstr(line, buf_string(&ends)) && read_column(slice_of(line), COLUMN_INODE) != 0)
            owner =
                read_column(slice_of(line), COLUMN_USER) == geteuid() ? OWNER_SELF : OWNER_OTHER;
    fclose(table);
    return owner;
}

/* The table is read a page at a time, and a line can be missed when others come and go. */
static bool is_own(const struct end *from, const struct end *to)
{
    enum owner owner = OWNER_UNKNOWN;

    for (int i = 0; i < SOCKET_TABLE_READS && owner == OWNER_UNKNOWN; i++) {
        if (from->address.family == AF_INET)
            owner = search(AF_INET, from, to);
        if (owner == OWNER_UNKNOWN)
            owner = search(AF_INET6, from, to);
    }
    return owner == OWNER_SELF;
}

static bool find_end(int fd, bool is_peer, struct end *end)
{
    union socket_address found = {0};

    return (is_peer ? getpeername : getsockname)(fd, &found.any, &(socklen_t){sizeof(found)}) ==
               0 &&
           address_from_socket(&found.any, &end->address, &end->port);
}

bool socket_table_check(int listener, struct error *error)
{
    struct end own;

    return peer_user_check_id(error) &&
           ((find_end(listener, false, &own) &&
             is_own(&own, &(struct end){.address.family = own.address.family})) ||
            error_set(error, "/proc/net/tcp does not say who owns a socket"));
}

bool socket_table_peer_is_own(int connection)
{
    struct end peer, own;

    return find_end(connection, true, &peer) && find_end(connection, false, &own) &&
           is_own(&peer, &own);
}
