/* The hosts that services list, and the index that finds them in one lookup for each label. */
#pragma once

#include "base/endpoint.h"
#include "base/hash_table.h"
#include "policy/rule.h"

struct service;

struct host {
    struct endpoint endpoint;
    bool is_wildcard; /* every name below `endpoint.host`, and not that name itself */

    /* Unless it is empty, the wildcard covers only the names one label below that match this. */
    char label[64];
    enum {
        HOST_SERVICE_RULES, /* from a policy: the service's `allow` applies */
        HOST_OWN_RULES,     /* from --allow: only `allow` below applies */
        HOST_FOLLOWS,       /* from --secret: allows what other services allow */
    } kind;
    struct rules allow;
    bool is_added;                 /* to a live run, in no service of the policy's own */
    const struct service *service; /* set once the host is in an index */
    struct source_location place;
};

/* Whether it is judged as a whole, so that no rule sees what it carries. */
static inline bool scheme_is_tunnel(enum scheme scheme)
{
    return scheme == SCHEME_TLS || scheme == SCHEME_TCP || scheme == SCHEME_POSTGRES;
}

/* Whether its name is known only by the address that the client dialled. */
static inline bool scheme_goes_by_address(enum scheme scheme)
{
    return scheme == SCHEME_TCP || scheme == SCHEME_POSTGRES;
}

/* `[scheme://]name[:port]`, where the name's first label may have stars. What follows it, from a
 * slash, '?' or '#' on, is left in `text`. Sets only `endpoint`, `is_wildcard` and `label`. */
MUST_USE bool host_parse(struct slice *text, struct host *host, struct error *error);

/* Whether some name matches both, whatever their schemes and ports. */
bool host_names_overlap(const struct host *a, const struct host *b);

/* A name that the host covers. For a wildcard, it is one that no other is likely to list. */
struct hostname host_sample_name(const struct host *host);

struct host_text {
    char text[HOSTNAME_MAX + sizeof(((struct host *)0)->label) + sizeof("postgres://*.[]:65535")];
};

/* Format the host as a policy lists it. */
struct host_text host_format(const struct host *host);

/* Zeroed, it is empty. It borrows its hosts. */
struct host_index {
    struct hash_table names, wildcards;
    VEC(const struct host *) localhost; /* those that mean localhost */
    uint8_t ports[(UINT16_MAX + 1) / 8];
};

void host_index_add(struct host_index *index, const struct host *host);
void host_index_free(struct host_index *index);
bool host_index_has_port(const struct host_index *index, uint16_t port);

/* An iterator over the hosts that cover a name, under any scheme and port, most specific first. */
struct host_search {
    const struct host_index *index;
    struct slice name; /* the name whose parent domains are still to be looked up */
    const struct host *const *next;
    size_t remaining;
    size_t depth;       /* how many labels the name that is sought has before `name` */
    struct slice label; /* the first of them; empty in a search for a wildcard */
};

/* If `is_wildcard`, search for the wildcards on `name`, and for those above that cover it all. */
struct host_search host_search_start(const struct host_index *index, const struct hostname *name,
                                     bool is_wildcard);

/* NULL at the end. */
const struct host *host_search_next(struct host_search *search);
