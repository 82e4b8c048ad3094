/* The DNS wire format (RFC 1035, and RFC 6891 for EDNS), as far as a stub resolver speaks it. */
#pragma once

#include "base/endpoint.h"

enum {
    DNS_TYPE_A = 1,
    DNS_TYPE_TXT = 16,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_SRV = 33,
    DNS_REPLY_MAX = 512,
};

enum dns_code {
    DNS_NOERROR = 0,
    DNS_FORMERR = 1,
    DNS_SERVFAIL = 2,
    DNS_NXDOMAIN = 3,
    DNS_NOTIMP = 4,
    DNS_BADVERS = 16,
};

/* Borrows from the message. */
struct dns_query {
    uint16_t id, flags, type;
    struct slice question; /* as it was sent; empty if it could not be read */
    bool has_edns;
    enum dns_code code;   /* what to answer with */
    struct hostname name; /* empty unless `code` is DNS_NOERROR and the name is a host's */
};

/* False if `message` is no query at all, and so must not be answered. */
MUST_USE bool dns_query_parse(struct slice message, struct dns_query *query);

/* Write the reply to `query`, with one record if there is an `address`, and return its length. */
size_t dns_reply_write(const struct dns_query *query, const struct address *address,
                       char out[static DNS_REPLY_MAX]);

/* Append a reply to `query` that has the answers of `message`, a real server's reply to the same
 * question. The other sections are left out, since they give real addresses. If `message` does not
 * parse, the reply is SERVFAIL; if it would exceed `max`, it says that it was truncated. */
void dns_reply_relay(const struct dns_query *query, struct slice message, size_t max,
                     struct buf *out);
