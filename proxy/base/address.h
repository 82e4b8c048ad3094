/* IP addresses and ranges, as values. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/slice.h"

struct address {
    sa_family_t family; /* AF_INET or AF_INET6 */
    uint8_t bytes[16];  /* network order; IPv4 uses the first four, and the rest are zero */
};

struct address_range {
    struct address base;
    unsigned prefix;
};

struct address_ranges {
    struct address_range *items;
    size_t count;
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Four bytes or sixteen. */
static inline struct slice address_bytes(const struct address *address)
{
    return (struct slice){(const char *)address->bytes, address->family == AF_INET
                                                            ? sizeof(struct in_addr)
                                                            : sizeof(struct in6_addr)};
}

static inline struct address address_loopback(sa_family_t family)
{
    return family == AF_INET ? (struct address){AF_INET, {127, 0, 0, 1}}
                             : (struct address){AF_INET6, {[15] = 1}};
}

/* Dotted decimal, or IPv6 without brackets or zone. */
MUST_USE bool address_parse(struct slice text, struct address *address);
struct address_text address_format(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);

/* The IPv4 address that ::ffff:a.b.c.d stands for; any other stays as it is. */
struct address address_unmapped(const struct address *address);

/* `address/prefix`, or one address. Bits past the prefix are ignored. */
MUST_USE bool address_range_parse(struct slice text, struct address_range *range);
bool address_in_range(const struct address *address, const struct address_range *range);
bool address_in_ranges(const struct address *address, const struct address_ranges *ranges);

/* False for any family but IPv4 and IPv6. `port` may be NULL. */
MUST_USE bool address_from_socket(const struct sockaddr *socket, struct address *address,
                                  uint16_t *port);
socklen_t address_to_socket(const struct address *address, uint16_t port,
                            union socket_address *socket);
