/* Real DNS lookups, through c-ares, with a cache. DNS is asked for names exactly as given, with no
 * search list, and any number of callers who want one name share one lookup. */
#pragma once

#include "base/endpoint.h"
#include "net/loop.h"
#include "net/route.h"

struct resolver;

struct answer {
    struct address addresses[DIAL_ADDRESSES_MAX]; /* IPv6 and IPv4 by turns (RFC 8305 section 4) */
    size_t count;
    const char *problem; /* static text, if there are none */
};

/* The caller embeds one, and sets `answered`. */
struct lookup {
    void (*answered)(struct lookup *lookup, const struct answer *answer);
    struct resolver_entry *entry;
    TAILQ_ENTRY(lookup) link;
};

/* For all of this process: read these descriptors in place of the files in /etc. */
void resolver_use_files(int hosts, int resolv_conf);

/* Borrows `servers`. */
MUST_USE struct resolver *resolver_new(struct loop *loop, const struct name_servers *servers);

/* Before the first lookup: follow resolv.conf's search list after all. It is for a name that the
 * operator wrote, such as kubernetes.default.svc. */
void resolver_use_search_list(struct resolver *resolver);

/* No lookup may be waiting. */
void resolver_free(struct resolver *resolver);

/* The answer comes from the loop, never from within this call. */
void resolver_find(struct resolver *resolver, const struct hostname *host, struct lookup *lookup);

/* Harmless if it is not waiting. */
void resolver_cancel(struct lookup *lookup);

/* A way to the host's own resolver, which has a search list and NSS modules. It is asked first for
 * a name of one label or under .local, and for any other once DNS has none. */
struct host_resolver {
    /* False if that name is not to be asked. Otherwise resolver_take_host_answer() follows. */
    bool (*ask)(struct host_resolver *host_resolver, const struct hostname *host);
};

/* Borrows it. It is not used in place of servers that the resolver was given. */
void resolver_use_host(struct resolver *resolver, struct host_resolver *host_resolver);
void resolver_take_host_answer(struct resolver *resolver, const struct hostname *host,
                               const struct answer *answer);

/* The caller embeds one, sets `answered`, and keeps it until that is called, which is once. */
struct record_query {
    /* `message` is the server's whole reply, or empty if there was none. */
    void (*answered)(struct record_query *query, struct slice message);
};

/* Ask DNS for records of any type, with no cache. The answer may come from within this call, or
 * from resolver_free(). */
void resolver_query(struct resolver *resolver, const struct hostname *name, uint16_t type,
                    struct record_query *query);
