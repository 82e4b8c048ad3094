#include "base/address.h"

#include <arpa/inet.h>

bool address_parse(struct slice text, struct address *address)
{
    struct address_text copy = {0};

    if (text.len == 0 || text.len >= sizeof(copy.text) || slice_find(text, '\0') < text.len)
        return false;
    memcpy(copy.text, text.ptr, text.len);
    *address = (struct address){.family = slice_find(text, ':') < text.len ? AF_INET6 : AF_INET};
    return inet_pton(address->family, copy.text, address->bytes) == 1;
}

struct address_text address_format(const struct address *address)
{
    struct address_text result = {0};

    if (address->family != AF_INET) {
        inet_ntop(address->family, address->bytes, result.text, sizeof(result.text));
        return result;
    }

    /* Every request logs an address, and inet_ntop() is slow for IPv4 because it calls
     * sprintf(). */
    for (size_t i = 0, at = 0; i < 4; i++) {
        unsigned byte = address->bytes[i];

        if (i)
            result.text[at++] = '.';
        for (unsigned place = byte >= 100 ? 100 : byte >= 10 ? 10 : 1; place; place /= 10)
            result.text[at++] = (char)('0' + byte / place % 10);
    }
    return result;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

struct address address_unmapped(const struct address *address)
{
    static const struct address_range mapped = {{AF_INET6, {[10] = 0xff, 0xff}}, 96};
    struct address inner = {.family = AF_INET};

    memcpy(inner.bytes, address->bytes + 12, 4);
    return address_in_range(address, &mapped) ? inner : *address;
}

bool address_range_parse(struct slice text, struct address_range *range)
{
    struct slice base;
    bool has_prefix = slice_split(&text, '/', &base);

    if (!address_parse(base, &range->base))
        return false;

    uint64_t prefix = range->base.family == AF_INET ? 32 : 128;

    if (has_prefix && !slice_to_number(text, prefix, &prefix))
        return false;
    range->prefix = (unsigned)prefix;
    return true;
}

bool address_in_range(const struct address *address, const struct address_range *range)
{
    size_t whole = range->prefix / 8;
    unsigned spare = range->prefix % 8;

    return address->family == range->base.family &&
           memcmp(address->bytes, range->base.bytes, whole) == 0 &&
           (spare == 0 || (address->bytes[whole] ^ range->base.bytes[whole]) >> (8 - spare) == 0);
}

bool address_in_ranges(const struct address *address, const struct address_ranges *ranges)
{
    FOR_EACH (range, *ranges)
        if (address_in_range(address, range))
            return true;
    return false;
}

bool address_from_socket(const struct sockaddr *socket, struct address *address, uint16_t *port)
{
    union socket_address copy = {0};

    *address = (struct address){.family = socket->sa_family};
    if (socket->sa_family == AF_INET) {
        memcpy(&copy, socket, sizeof(copy.v4));
        memcpy(address->bytes, &copy.v4.sin_addr, sizeof(copy.v4.sin_addr));
    } else if (socket->sa_family == AF_INET6) {
        memcpy(&copy, socket, sizeof(copy.v6));
        memcpy(address->bytes, &copy.v6.sin6_addr, sizeof(copy.v6.sin6_addr));
    } else {
        return false;
    }
    if (port)
        *port = ntohs(socket->sa_family == AF_INET ? copy.v4.sin_port : copy.v6.sin6_port);
    return true;
}

socklen_t address_to_socket(const struct address *address, uint16_t port,
                            union socket_address *socket)
{
    if (address->family == AF_INET) {
        socket->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&socket->v4.sin_addr, address->bytes, sizeof(socket->v4.sin_addr));
        return sizeof(socket->v4);
    }
    socket->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&socket->v6.sin6_addr, address->bytes, sizeof(socket->v6.sin6_addr));
    return sizeof(socket->v6);
}
