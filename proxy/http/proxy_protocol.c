#include "http/proxy_protocol.h"

#include "base/bounds.h"

#define TEXT_SIGNATURE   S("PROXY ")
#define BINARY_SIGNATURE S("\r\n\r\n\0\r\nQUIT\n")

enum {
    TEXT_MAX = 107,
    BINARY_HEAD = 16,
    COMMAND_LOCAL = 0x20,
    COMMAND_PROXY = 0x21,
    TCP_OVER_IPV4 = 0x11,
    TCP_OVER_IPV6 = 0x21,
};

/* Only the source is used, so the rest of the line is not looked at. */
static enum proxy_protocol_reading read_text(struct slice *in, struct address *source)
{
    struct slice rest = *in, protocol, address;
    size_t end = slice_find(rest, '\n');
    struct address found = *source;

    if (end >= TEXT_MAX)
        return PROXY_PROTOCOL_MALFORMED;
    if (end == rest.len)
        return PROXY_PROTOCOL_INCOMPLETE;

    struct slice line = slice_take(&rest, end + 1);

    if (!slice_skip(&line, TEXT_SIGNATURE) || !slice_ends(line, S("\r\n")))
        return PROXY_PROTOCOL_MALFORMED;
    line.len -= 2;
    slice_split(&line, ' ', &protocol);
    slice_split(&line, ' ', &address);
    if (!slice_equal(protocol, S("UNKNOWN")) &&
        !(address_parse(address, &found) &&
          slice_equal(protocol, found.family == AF_INET ? S("TCP4") : S("TCP6"))))
        return PROXY_PROTOCOL_MALFORMED;
    *source = found;
    *in = rest;
    return PROXY_PROTOCOL_WHOLE;
}

static enum proxy_protocol_reading read_binary(struct slice *in, struct address *source)
{
    if (in->len < BINARY_HEAD)
        return PROXY_PROTOCOL_INCOMPLETE;

    const uint8_t *head = (const uint8_t *)in->ptr + BINARY_SIGNATURE.len;
    size_t size = (size_t)(head[2] << 8 | head[3]);
    struct address found = {.family = head[1] == TCP_OVER_IPV4 ? AF_INET : AF_INET6};
    size_t address_size = address_bytes(&found).len;
    bool names_client =
        head[0] == COMMAND_PROXY && (head[1] == TCP_OVER_IPV4 || head[1] == TCP_OVER_IPV6);

    if ((head[0] != COMMAND_LOCAL && head[0] != COMMAND_PROXY) ||
        BINARY_HEAD + size > PROXY_PROTOCOL_MAX ||
        (names_client && size < 2 * (address_size + sizeof(uint16_t))))
        return PROXY_PROTOCOL_MALFORMED;
    if (in->len < BINARY_HEAD + size)
        return PROXY_PROTOCOL_INCOMPLETE;
    if (names_client) {
        memcpy(found.bytes, in->ptr + BINARY_HEAD, address_size);
        *source = found;
    }
    slice_take(in, BINARY_HEAD + size);
    return PROXY_PROTOCOL_WHOLE;
}

enum proxy_protocol_reading proxy_protocol_read(struct slice *in, struct address *source)
{
    if (slice_starts(*in, TEXT_SIGNATURE))
        return read_text(in, source);
    if (slice_starts(*in, BINARY_SIGNATURE))
        return read_binary(in, source);
    return slice_starts(TEXT_SIGNATURE, *in) || slice_starts(BINARY_SIGNATURE, *in)
               ? PROXY_PROTOCOL_INCOMPLETE
               : PROXY_PROTOCOL_MALFORMED;
}
