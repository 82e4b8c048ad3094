/* Where traffic is going: a scheme, one validated name, and a port.
 *
 * A `struct hostname` comes only from hostname_parse(), so whatever the policy judged is, byte for
 * byte, what is logged, looked up and verified. */
#pragma once

#include "base/address.h"
#include "base/bounds.h"
#include "base/buf.h"

/* A DNS name in lower case with no trailing dot, or an IP address in its canonical form. */
struct hostname {
    char text[HOSTNAME_MAX + 1];
    uint8_t len;
    bool is_address;
};

enum scheme {
    SCHEME_HTTPS,    /* inspected */
    SCHEME_HTTP,     /* inspected */
    SCHEME_TLS,      /* passed through by server name */
    SCHEME_TCP,      /* a raw stream */
    SCHEME_POSTGRES, /* a raw stream, once keymoat has logged in */
    SCHEME_COUNT
};

struct endpoint {
    enum scheme scheme;
    struct hostname host;
    uint16_t port;
};

/* Labels of letters, digits, '-' and '_'; or an address, IPv6 without brackets. What a resolver
 * might read as an address in some other spelling (127.1, 0x7f000001) is refused. */
MUST_USE bool hostname_parse(struct slice text, struct hostname *host);
struct hostname hostname_of_address(const struct address *address);

static inline struct slice hostname_slice(const struct hostname *host)
{
    return (struct slice){host->text, host->len};
}

static inline bool hostname_equal(const struct hostname *a, const struct hostname *b)
{
    return slice_equal(hostname_slice(a), hostname_slice(b));
}

/* Whether it is localhost, 127.0.0.1 or ::1. A policy takes these for one host. */
bool hostname_is_localhost(const struct hostname *host);

/* Whether it is one of those, or a name below localhost (RFC 6761 section 6.3). */
bool hostname_means_localhost(const struct hostname *host);

/* The name, or "localhost" for any spelling of that. */
struct slice hostname_canonical(const struct hostname *host);

const char *scheme_name(enum scheme scheme);
MUST_USE bool scheme_parse(struct slice text, enum scheme *scheme);

/* Whether keymoat itself speaks TLS to such a server, and verifies it. */
static inline bool scheme_is_verified(enum scheme scheme)
{
    return scheme == SCHEME_HTTPS || scheme == SCHEME_POSTGRES;
}

/* 0 for tcp, which has none. */
uint16_t scheme_default_port(enum scheme scheme);

/* `host`, `host:port`, `[v6]` or `[v6]:port`. */
MUST_USE bool endpoint_parse(enum scheme scheme, struct slice authority, struct endpoint *endpoint);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* Whether both are valid authorities, and mean the same. */
bool endpoint_texts_agree(enum scheme scheme, struct slice a, struct slice b);

/* `host[:port]`, without the scheme's default port. */
void endpoint_add_authority(struct buf *out, const struct endpoint *endpoint);

/* With no scheme, a policy means https, or http if the port is 80. */
static inline bool endpoint_needs_scheme(const struct endpoint *endpoint)
{
    return endpoint->scheme != SCHEME_HTTPS || endpoint->port == scheme_default_port(SCHEME_HTTP);
}

/* As a policy lists it: the authority, after `scheme://` unless that goes without saying. */
void endpoint_add_text(struct buf *out, const struct endpoint *endpoint);
