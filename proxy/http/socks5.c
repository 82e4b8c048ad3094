#include "http/socks5.h"

enum {
    VERSION = 5,
    LOGIN_VERSION = 1,
    COMMAND_CONNECT = 1,
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4,
};

static uint8_t byte_at(struct slice bytes, size_t index)
{
    return (uint8_t)bytes.ptr[index];
}

/* A byte of length, and that many more. False if they are not all there. */
static bool take_counted(struct slice *in, struct slice *field)
{
    if (in->len == 0 || in->len - 1 < byte_at(*in, 0))
        return false;
    *field = slice_take(in, byte_at(slice_take(in, 1), 0));
    return true;
}

static enum socks5_reading take_version(struct slice *in, uint8_t version)
{
    if (in->len == 0)
        return SOCKS5_INCOMPLETE;
    return byte_at(slice_take(in, 1), 0) == version ? SOCKS5_WHOLE : SOCKS5_MALFORMED;
}

enum socks5_reading socks5_read_greeting(struct slice *in, struct slice *methods)
{
    struct slice rest = *in;
    enum socks5_reading version = take_version(&rest, VERSION);

    if (version != SOCKS5_WHOLE)
        return version;
    if (!take_counted(&rest, methods))
        return SOCKS5_INCOMPLETE;
    if (methods->len == 0)
        return SOCKS5_MALFORMED;
    *in = rest;
    return SOCKS5_WHOLE;
}

/* RFC 1929 has no empty field, but curl sends one for a URL that leaves it out. */
enum socks5_reading socks5_read_login(struct slice *in, struct slice *user, struct slice *password)
{
    struct slice rest = *in;
    enum socks5_reading version = take_version(&rest, LOGIN_VERSION);

    if (version != SOCKS5_WHOLE)
        return version;
    if (!take_counted(&rest, user) || !take_counted(&rest, password))
        return SOCKS5_INCOMPLETE;
    *in = rest;
    return SOCKS5_WHOLE;
}

static enum socks5_reading take_host(struct slice *in, uint8_t type, struct hostname *host)
{
    struct address address = {.family = type == TYPE_IPV4 ? AF_INET : AF_INET6};
    size_t size = address_bytes(&address).len;
    struct slice name;

    if (type == TYPE_NAME && !take_counted(in, &name))
        return SOCKS5_INCOMPLETE;
    if (type == TYPE_NAME)
        return hostname_parse(name, host) ? SOCKS5_WHOLE : SOCKS5_MALFORMED;
    if (in->len < size)
        return SOCKS5_INCOMPLETE;
    memcpy(address.bytes, slice_take(in, size).ptr, size);
    *host = hostname_of_address(&address);
    return SOCKS5_WHOLE;
}

enum socks5_reading socks5_read_request(struct slice *in, struct endpoint *target,
                                        enum socks5_reply *refusal)
{
    struct slice rest = *in;
    enum socks5_reading reading = take_version(&rest, VERSION);

    *refusal = SOCKS5_FAILED;
    if (reading != SOCKS5_WHOLE || rest.len < 3)
        return reading == SOCKS5_MALFORMED ? reading : SOCKS5_INCOMPLETE;

    struct slice head = slice_take(&rest, 3);
    uint8_t command = byte_at(head, 0), reserved = byte_at(head, 1), type = byte_at(head, 2);
    struct endpoint found = {.scheme = SCHEME_TCP};

    if (command != COMMAND_CONNECT)
        *refusal = SOCKS5_BAD_COMMAND;
    else if (type != TYPE_IPV4 && type != TYPE_NAME && type != TYPE_IPV6)
        *refusal = SOCKS5_BAD_ADDRESS_TYPE;
    if (reserved != 0 || *refusal != SOCKS5_FAILED)
        return SOCKS5_MALFORMED;
    if ((reading = take_host(&rest, type, &found.host)) != SOCKS5_WHOLE)
        return reading;
    if (rest.len < 2)
        return SOCKS5_INCOMPLETE;
    found.port = (uint16_t)(byte_at(rest, 0) << 8 | byte_at(rest, 1));
    if (found.port == 0)
        return SOCKS5_MALFORMED;
    slice_take(&rest, 2);
    *target = found;
    *in = rest;
    return SOCKS5_WHOLE;
}

void socks5_write_method(struct buf *out, enum socks5_method method)
{
    buf_add_byte(out, VERSION);
    buf_add_byte(out, (char)method);
}

void socks5_write_login_result(struct buf *out, bool is_admitted)
{
    buf_add_byte(out, LOGIN_VERSION);
    buf_add_byte(out, is_admitted ? SOCKS5_SUCCEEDED : SOCKS5_FAILED);
}

/* Nothing has been dialled yet, so the bound address is 0.0.0.0:0. */
void socks5_write_reply(struct buf *out, enum socks5_reply reply)
{
    const char message[10] = {VERSION, (char)reply, 0, TYPE_IPV4};

    buf_add(out, (struct slice){message, sizeof(message)});
}
