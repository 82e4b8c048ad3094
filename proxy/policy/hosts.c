#include "policy/hosts.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/ascii.h"

/* All the hosts of one name. */
struct listing {
    struct hash_table_entry entry;
    VEC(const struct host *) hosts;
};

static bool is_ascii(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.ptr[i] > 0x7f)
            return false;
    return true;
}

static const char *diagnose(enum scheme scheme, struct slice authority)
{
    struct endpoint endpoint;
    struct address address;

    if (slice_contains(authority, S("*")))
        return "a wildcard stands in the first label, as in '*.example.com' or 'eu-*.example.com'";
    if (slice_contains(authority, S("@")))
        return "a host has no user name or password";
    if (slice_contains(authority, S(",")) || slice_contains(authority, S(" ")))
        return "it holds a comma or a space; give each host by itself";
    if (!is_ascii(authority))
        return "it holds a character outside ASCII; use plain quotes, and the xn-- form of a name";
    if (slice_starts(authority, S(".")))
        return "for the names below a domain, write '*.example.com'";
    if (scheme == SCHEME_TCP && endpoint_parse(SCHEME_TLS, authority, &endpoint))
        return "tcp:// needs a port, as in 'tcp://db.example.com:5432'";
    if (address_parse(authority, &address))
        return "an IPv6 address goes in brackets";
    return "expected a name or an IP address, and an optional port from 1 to 65535";
}

static size_t authority_length(struct slice text)
{
    size_t len = 0;

    while (len < text.len && text.ptr[len] != '/' && text.ptr[len] != '?' && text.ptr[len] != '#')
        len++;
    return len;
}

/* Take a first label that has a star, if it is a valid one. */
static void take_wildcard(struct slice *authority, struct host *host)
{
    struct slice rest = *authority, label;
    char lower[sizeof(host->label)] = "";

    host->label[0] = '\0';
    host->is_wildcard = slice_skip(authority, S("*.")) || slice_skip(authority, S("**."));
    if (host->is_wildcard || !slice_split(&rest, '.', &label) || label.len >= sizeof(lower) ||
        !slice_contains(label, S("*")) || slice_contains(label, S("**")))
        return;
    for (size_t i = 0; i < label.len; i++) {
        lower[i] = ascii_lower(label.ptr[i]);
        if (!ascii_is_alnum(lower[i]) && lower[i] != '-' && lower[i] != '_' && lower[i] != '*')
            return;
    }
    memcpy(host->label, lower, sizeof(lower));
    host->is_wildcard = true;
    *authority = rest;
}

bool host_parse(struct slice *text, struct host *host, struct error *error)
{
    struct slice authority = slice_take(text, authority_length(*text));
    enum scheme scheme = SCHEME_HTTPS;
    bool has_scheme = slice_ends(authority, S(":")) && slice_skip(text, S("//"));

    if (has_scheme) {
        authority.len--;
        if (!scheme_parse(authority, &scheme))
            return error_set(error, "unknown scheme '%.*s'; use https, http, tls, tcp or postgres",
                             EXCERPT_ARG(authority));
        authority = slice_take(text, authority_length(*text));
    }

    /* What precedes an '@' may be a password, which no message should repeat. */
    struct slice shown = slice_contains(authority, S("@")) ? S("...@...") : authority;

    take_wildcard(&authority, host);
    if (!endpoint_parse(scheme, authority, &host->endpoint))
        return error_set(error, "bad host '%.*s': %s", EXCERPT_ARG(shown),
                         diagnose(scheme, authority));
    if (host->is_wildcard && host->endpoint.host.is_address)
        return error_set(error, "bad host '%.*s': an IP address takes no wildcard",
                         EXCERPT_ARG(shown));
    if (!has_scheme && host->endpoint.port == scheme_default_port(SCHEME_HTTP))
        host->endpoint.scheme = SCHEME_HTTP;
    return true;
}

/* Each star stands for any run of characters, or none. */
static bool label_matches(struct slice pattern, struct slice label)
{
    struct slice part;

    slice_split(&pattern, '*', &part);
    if (!slice_skip(&label, part))
        return false;
    while (slice_split(&pattern, '*', &part))
        while (!slice_skip(&label, part))
            if (slice_take(&label, 1).len == 0)
                return false;
    return slice_ends(label, part);
}

/* Two patterns share a label if they agree before their first stars and after their last. */
static bool labels_overlap(const char *a, const char *b)
{
    struct slice a_end = slice_of(strrchr(a, '*') + 1), b_end = slice_of(strrchr(b, '*') + 1);

    return strncmp(a, b, MIN(strcspn(a, "*"), strcspn(b, "*"))) == 0 &&
           (slice_ends(a_end, b_end) || slice_ends(b_end, a_end));
}

bool host_names_overlap(const struct host *a, const struct host *b)
{
    struct slice of_a = hostname_canonical(&a->endpoint.host);
    struct slice of_b = hostname_canonical(&b->endpoint.host);
    const struct host *upper = of_a.len < of_b.len ? a : b, *lower = upper == a ? b : a;
    struct slice suffix = upper == a ? of_a : of_b, name = upper == a ? of_b : of_a;
    struct slice front = slice_take(&name, name.len - suffix.len);

    if (!slice_equal(name, suffix))
        return false;
    if (front.len == 0)
        return a->is_wildcard == b->is_wildcard &&
               (!a->label[0] || !b->label[0] || labels_overlap(a->label, b->label));
    if (!upper->is_wildcard || !slice_ends(front, S(".")))
        return false;
    front.len--;
    return !upper->label[0] || (!lower->is_wildcard && !slice_contains(front, S(".")) &&
                                label_matches(slice_of(upper->label), front));
}

struct hostname host_sample_name(const struct host *host)
{
    AUTO_FREE char *below =
        mem_format("%s.%s", host->label[0] ? host->label : "*", host->endpoint.host.text);
    struct hostname name;

    for (char *star; (star = strchr(below, '*'));)
        *star = '0';
    return host->is_wildcard && hostname_parse(slice_of(below), &name) ? name : host->endpoint.host;
}

struct host_text host_format(const struct host *host)
{
    AUTO_BUF struct buf text = {0};
    struct host_text formatted;

    if (endpoint_needs_scheme(&host->endpoint))
        buf_format(&text, "%s://", scheme_name(host->endpoint.scheme));
    if (host->is_wildcard)
        buf_format(&text, "%s.", host->label[0] ? host->label : "*");
    endpoint_add_authority(&text, &host->endpoint);
    snprintf(formatted.text, sizeof(formatted.text), "%s", buf_string(&text));
    return formatted;
}

static struct listing *find_listing(const struct hash_table *table, struct slice name)
{
    struct hash_table_entry *entry = hash_table_find(table, name);

    return entry ? CONTAINER_OF(entry, struct listing, entry) : NULL;
}

void host_index_add(struct host_index *index, const struct host *host)
{
    struct hash_table *table = host->is_wildcard ? &index->wildcards : &index->names;
    struct slice name = hostname_canonical(&host->endpoint.host);
    struct listing *listing = find_listing(table, name);

    if (!listing) {
        listing = NEW(struct listing);
        hash_table_add(table, &listing->entry, name);
    }
    VEC_PUSH(listing->hosts, host);
    if (hostname_means_localhost(&host->endpoint.host))
        VEC_PUSH(index->localhost, host);
    if (host->endpoint.scheme != SCHEME_TCP)
        index->ports[host->endpoint.port / 8] |= (uint8_t)(1U << host->endpoint.port % 8);
}

static void free_listings(struct hash_table *table)
{
    for (struct hash_table_entry *entry = table->oldest; entry;) {
        struct listing *listing = CONTAINER_OF(entry, struct listing, entry);

        entry = entry->newer;
        free(listing->hosts.items);
        free(listing);
    }
    hash_table_free(table);
}

void host_index_free(struct host_index *index)
{
    free_listings(&index->names);
    free_listings(&index->wildcards);
    free(index->localhost.items);
    *index = (struct host_index){0};
}

bool host_index_has_port(const struct host_index *index, uint16_t port)
{
    return index->ports[port / 8] >> port % 8 & 1;
}

static void look_up(struct host_search *search, const struct hash_table *table)
{
    const struct listing *listing = find_listing(table, search->name);

    if (listing) {
        search->next = listing->hosts.items;
        search->remaining = listing->hosts.count;
    }
}

struct host_search host_search_start(const struct host_index *index, const struct hostname *name,
                                     bool is_wildcard)
{
    struct host_search search = {.index = index, .name = hostname_canonical(name)};

    look_up(&search, is_wildcard ? &index->wildcards : &index->names);
    search.depth = is_wildcard;
    if (!is_wildcard)
        search.label = (struct slice){search.name.ptr, slice_find(search.name, '.')};
    if (name->is_address)
        search.name.len = 0;
    return search;
}

const struct host *host_search_next(struct host_search *search)
{
    for (;;) {
        for (struct slice label; search->remaining == 0; search->depth++) {
            if (!slice_split(&search->name, '.', &label))
                return NULL;
            look_up(search, &search->index->wildcards);
        }
        search->remaining--;

        const struct host *host = *search->next++;

        if (!host->label[0] ||
            (search->depth == 1 &&
             (search->label.len == 0 || label_matches(slice_of(host->label), search->label))))
            return host;
    }
}
