#include "base/endpoint.h"

#include "base/ascii.h"

enum {
    LABEL_MAX = 63
};

static const struct {
    const char *name;
    uint16_t port;
} schemes[SCHEME_COUNT] = {
    [SCHEME_HTTPS] = {"https", 443},
    [SCHEME_HTTP] = {"http", 80},
    [SCHEME_TLS] = {"tls", 443},
    [SCHEME_TCP] = {"tcp", 0},
    [SCHEME_POSTGRES] = {"postgres", 5432},
};

static bool is_label(struct slice label)
{
    for (size_t i = 0; i < label.len; i++)
        if (!ascii_is_alnum(label.ptr[i]) && label.ptr[i] != '-' && label.ptr[i] != '_')
            return false;
    return label.len > 0 && label.len <= LABEL_MAX;
}

/* inet_aton() takes a name that ends in a decimal, octal or hex number for an address. */
static bool is_number(struct slice label)
{
    bool hex = slice_starts_nocase(label, S("0x"));

    for (size_t i = hex ? 2 : 0; i < label.len; i++)
        if (hex ? ascii_hex_value(label.ptr[i]) < 0 : !ascii_is_digit(label.ptr[i]))
            return false;
    return true;
}

static bool is_dns_name(struct slice name)
{
    struct slice label;

    if (name.len > HOSTNAME_MAX)
        return false;
    while (slice_split(&name, '.', &label))
        if (!is_label(label))
            return false;
    return is_label(label) && !is_number(label);
}

static struct hostname make_hostname(struct slice text, bool is_address)
{
    struct hostname host = {.len = (uint8_t)text.len, .is_address = is_address};

    for (size_t i = 0; i < text.len; i++)
        host.text[i] = ascii_lower(text.ptr[i]);
    return host;
}

bool hostname_parse(struct slice text, struct hostname *host)
{
    struct slice name = {text.ptr, text.len - slice_ends(text, S("."))};
    struct address address;

    if (is_dns_name(name))
        *host = make_hostname(name, false);
    else if (address_parse(text, &address))
        *host = hostname_of_address(&address);
    else
        return false;
    return true;
}

struct hostname hostname_of_address(const struct address *address)
{
    struct address_text formatted = address_format(address);

    return make_hostname(slice_of(formatted.text), true);
}

bool hostname_is_localhost(const struct hostname *host)
{
    struct slice name = hostname_slice(host);

    return host->is_address ? slice_equal(name, S("127.0.0.1")) || slice_equal(name, S("::1"))
                            : slice_equal(name, S("localhost"));
}

bool hostname_means_localhost(const struct hostname *host)
{
    return hostname_is_localhost(host) || slice_ends(hostname_slice(host), S(".localhost"));
}

struct slice hostname_canonical(const struct hostname *host)
{
    return hostname_is_localhost(host) ? S("localhost") : hostname_slice(host);
}

const char *scheme_name(enum scheme scheme)
{
    return schemes[scheme].name;
}

bool scheme_parse(struct slice text, enum scheme *scheme)
{
    for (enum scheme each = 0; each < SCHEME_COUNT; each++) {
        if (slice_equal_nocase(text, slice_of(schemes[each].name))) {
            *scheme = each;
            return true;
        }
    }
    return false;
}

uint16_t scheme_default_port(enum scheme scheme)
{
    return schemes[scheme].port;
}

bool endpoint_parse(enum scheme scheme, struct slice authority, struct endpoint *endpoint)
{
    struct slice host;
    uint64_t port = scheme_default_port(scheme);

    if (!slice_skip(&authority, S("[")))
        host = slice_take(&authority, slice_find(authority, ':'));
    else if (!slice_split(&authority, ']', &host) || !slice_contains(host, S(":")))
        return false;
    if (authority.len &&
        !(slice_skip(&authority, S(":")) && slice_to_number(authority, UINT16_MAX, &port)))
        return false;
    if (port == 0 || !hostname_parse(host, &endpoint->host))
        return false;
    endpoint->scheme = scheme;
    endpoint->port = (uint16_t)port;
    return true;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->scheme == b->scheme && a->port == b->port && hostname_equal(&a->host, &b->host);
}

bool endpoint_texts_agree(enum scheme scheme, struct slice a, struct slice b)
{
    struct endpoint first, second;

    return endpoint_parse(scheme, a, &first) && endpoint_parse(scheme, b, &second) &&
           endpoint_equal(&first, &second);
}

void endpoint_add_authority(struct buf *out, const struct endpoint *endpoint)
{
    if (endpoint->host.is_address && strchr(endpoint->host.text, ':'))
        buf_format(out, "[%s]", endpoint->host.text);
    else
        buf_add(out, hostname_slice(&endpoint->host));
    if (endpoint->port != scheme_default_port(endpoint->scheme)) {
        buf_add_byte(out, ':');
        buf_add_number(out, endpoint->port);
    }
}

void endpoint_add_text(struct buf *out, const struct endpoint *endpoint)
{
    if (endpoint_needs_scheme(endpoint))
        buf_format(out, "%s://", scheme_name(endpoint->scheme));
    endpoint_add_authority(out, endpoint);
}
