/* The workload's DNS server, as a function from query to answer. Nothing is ever forwarded: each
 * name is given an address of its own from a pool, so that a connection to it still has a name. */
#pragma once

#include "dns/search.h"

struct dns_responder;

struct dns_reply {
    size_t len; /* 0 if the query deserves no answer */
    char bytes[512];
    bool name_is_new; /* `name` has just been given an address from the recycled half of the pool */
    struct hostname name;
    bool has_no_data; /* the name exists, but the answer is empty */
};

/* Whether `name` needs a pinned address. It does if raw TCP to it may be relayed, since such a
 * connection is identified only by its address. */
typedef bool dns_needs_pin(const void *context, const struct hostname *name);

/* `pool` is IPv4, and /30 or wider. Addresses in its lower half are recycled. Those in its upper
 * half are pinned: each is derived from its name and never given to another, so that an address
 * which a client has cached cannot lead to some other database, even after a restart. */
MUST_USE struct dns_responder *dns_responder_new(const struct address_range *pool,
                                                 dns_needs_pin *needs_pin, const void *context);
void dns_responder_free(struct dns_responder *responder);

/* How the policy lists a name. */
enum dns_listing {
    DNS_UNLISTED,
    DNS_LISTED_BY_WILDCARD, /* only by a wildcard */
    DNS_LISTED_EXACTLY,     /* by its exact name */
};

typedef enum dns_listing dns_listing_of(const void *context, const struct hostname *name);

/* From now on, answer NXDOMAIN for a name that the client's resolver made by appending a domain of
 * `search`. Borrows the list. */
void dns_responder_expect_search(struct dns_responder *responder, const struct search_list *search,
                                 dns_listing_of *listing_of);

/* Pin `name` ahead of any query. */
void dns_responder_pin(struct dns_responder *responder, const struct hostname *name);

/* `query` is one message, without TCP's length prefix. */
void dns_responder_answer(struct dns_responder *responder, struct slice query,
                          struct dns_reply *reply);

/* The name that was given `address`, or NULL. Valid until the next query. */
const struct hostname *dns_responder_name_of(const struct dns_responder *responder,
                                             const struct address *address);
