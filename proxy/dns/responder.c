#include "dns/responder.h"

#include <assert.h>
#include <sys/param.h>

#include "base/hash_table.h"
#include "base/mem.h"
#include "dns/wire.h"

/* An address of the pool, and the name that holds it for now. */
struct dns_entry {
    struct hash_table_entry entry;
    struct address address;
    struct hostname name;
};

/* Entries last as long as the responder, so they are allocated in blocks. Allocated singly, they
 * would be scattered among memory that connections have freed, and keep it from being returned to
 * the system. */
enum {
    ENTRIES_PER_BLOCK = 128
};

struct dns_responder {
    uint32_t first; /* the first address that is handed out */
    size_t capacity;
    VEC(struct dns_entry *) blocks; /* blocks of entries, in order of address */
    struct hash_table by_name;

    uint32_t first_pinned, pinned_range;
    struct hash_table pins; /* by address */
    dns_needs_pin *needs_pin;
    const void *context;

    const struct search_list *search; /* or NULL */
    dns_listing_of *listing_of;
};

static uint32_t number_of(const struct address *address)
{
    uint32_t number;

    memcpy(&number, address->bytes, sizeof(number));
    return ntohl(number);
}

static struct address address_of(uint32_t number)
{
    struct address address = {.family = AF_INET};

    number = htonl(number);
    memcpy(address.bytes, &number, sizeof(number));
    return address;
}

struct dns_responder *dns_responder_new(const struct address_range *pool, dns_needs_pin *needs_pin,
                                        const void *context)
{
    struct dns_responder *responder = NEW(struct dns_responder);

    assert(pool->base.family == AF_INET && pool->prefix <= 30);

    uint32_t host_bits = UINT32_MAX >> pool->prefix;

    /* All but the network and broadcast addresses. */
    responder->first = (number_of(&pool->base) & ~host_bits) + 1;
    responder->capacity = MIN(host_bits / 2, DNS_NAMES_MAX);
    responder->first_pinned = responder->first + host_bits / 2;
    responder->pinned_range = host_bits / 2;
    responder->needs_pin = needs_pin;
    responder->context = context;
    return responder;
}

void dns_responder_free(struct dns_responder *responder)
{
    if (!responder)
        return;
    FOR_EACH (block, responder->blocks)
        free(*block);
    free(responder->blocks.items);
    hash_table_free(&responder->by_name);
    for (struct hash_table_entry *entry = responder->pins.oldest, *next; entry; entry = next) {
        next = entry->newer;
        free(CONTAINER_OF(entry, struct dns_entry, entry));
    }
    hash_table_free(&responder->pins);
    free(responder);
}

static struct dns_entry *entry_at(const struct dns_responder *responder, size_t index)
{
    return &responder->blocks.items[index / ENTRIES_PER_BLOCK][index % ENTRIES_PER_BLOCK];
}

/* An entry with an unused address or, if none is left, the least recently used entry. */
static struct dns_entry *allocate_entry(struct dns_responder *responder)
{
    size_t count = responder->by_name.count;
    struct dns_entry *dns_entry;

    if (count < responder->capacity) {
        if (count % ENTRIES_PER_BLOCK == 0)
            VEC_PUSH(responder->blocks,
                     mem_resize(NULL, ENTRIES_PER_BLOCK, sizeof(struct dns_entry)));
        dns_entry = entry_at(responder, count);
        *dns_entry = (struct dns_entry){.address = address_of(responder->first + (uint32_t)count)};
    } else {
        dns_entry = CONTAINER_OF(responder->by_name.oldest, struct dns_entry, entry);
        hash_table_remove(&responder->by_name, &dns_entry->entry);
    }
    return dns_entry;
}

static const struct address *assign_address(struct dns_responder *responder,
                                            const struct hostname *name, bool *is_new)
{
    struct hash_table_entry *entry = hash_table_find(&responder->by_name, hostname_slice(name));

    *is_new = !entry;
    if (entry) {
        hash_table_touch(&responder->by_name, entry);
        return &CONTAINER_OF(entry, struct dns_entry, entry)->address;
    }

    struct dns_entry *dns_entry = allocate_entry(responder);

    dns_entry->name = *name;
    hash_table_add(&responder->by_name, &dns_entry->entry, hostname_slice(&dns_entry->name));
    return &dns_entry->address;
}

static struct slice key_of(const struct address *address)
{
    return (struct slice){(const char *)address->bytes, sizeof(uint32_t)};
}

static const struct dns_entry *pin_at(const struct dns_responder *responder,
                                      const struct address *address)
{
    struct hash_table_entry *entry = hash_table_find(&responder->pins, key_of(address));

    return entry ? CONTAINER_OF(entry, struct dns_entry, entry) : NULL;
}

/* FNV-1a, which unlike slice_hash() is the same in every process. */
static uint32_t stable_hash(const struct hostname *name)
{
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < name->len; i++)
        hash = (hash ^ (uint8_t)name->text[i]) * 16777619U;
    return hash;
}

/* NULL if no more names can be pinned. */
static const struct address *pin_address(struct dns_responder *responder,
                                         const struct hostname *name)
{
    uint32_t range = responder->pinned_range, start = stable_hash(name) % range;

    for (uint32_t step = 0; step < range; step++) {
        struct address address = address_of(responder->first_pinned + (start + step) % range);
        const struct dns_entry *holder = pin_at(responder, &address);

        if (holder && hostname_equal(&holder->name, name))
            return &holder->address;
        if (holder)
            continue;
        if (responder->pins.count == DNS_PINS_MAX)
            break;

        struct dns_entry *pin = NEW(struct dns_entry);

        *pin = (struct dns_entry){.address = address, .name = *name};
        hash_table_add(&responder->pins, &pin->entry, key_of(&pin->address));
        return &pin->address;
    }
    return NULL;
}

void dns_responder_pin(struct dns_responder *responder, const struct hostname *name)
{
    pin_address(responder, name);
}

void dns_responder_expect_search(struct dns_responder *responder, const struct search_list *search,
                                 dns_listing_of *listing_of)
{
    responder->search = search;
    responder->listing_of = listing_of;
}

/* Whether the client's resolver made `name` by appending a search domain to the name that it wants.
 * If the wanted name is itself under a search domain, it would be mistaken for an expansion too, so
 * it is given its address now. */
static bool is_search_expansion(struct dns_responder *responder, const struct hostname *name,
                                struct dns_reply *reply)
{
    struct slice text = hostname_slice(name),
                 prefix = search_list_strip_domain(responder->search, text);
    enum dns_listing listing = responder->listing_of(responder->context, name);
    struct hostname wanted;

    if (!prefix.len || listing == DNS_LISTED_EXACTLY)
        return false;
    if (hostname_parse(prefix, &wanted)) {
        if (responder->listing_of(responder->context, &wanted) != DNS_UNLISTED)
            return true;
        if (search_list_strip_domain(responder->search, prefix).len) {
            assign_address(responder, &wanted, &reply->name_is_new);
            reply->name = wanted;
            return true;
        }
    }
    return listing == DNS_UNLISTED && !hash_table_find(&responder->by_name, text);
}

void dns_responder_answer(struct dns_responder *responder, struct slice query,
                          struct dns_reply *reply)
{
    static const struct address loopback_v4 = {AF_INET, {127, 0, 0, 1}};
    static const struct address loopback_v6 = {AF_INET6, {[15] = 1}};
    const struct address *address = NULL;
    struct dns_query parsed;

    *reply = (struct dns_reply){0};
    if (!dns_query_parse(query, &parsed))
        return;
    reply->name = parsed.name;
    if (hostname_means_localhost(&parsed.name))
        address = parsed.type == DNS_TYPE_A ? &loopback_v4 : &loopback_v6;
    else if (parsed.name.len && responder->search &&
             is_search_expansion(responder, &parsed.name, reply))
        parsed.code = DNS_NXDOMAIN;
    else if (parsed.name.len && responder->needs_pin(responder->context, &parsed.name))
        address = pin_address(responder, &parsed.name);
    else if (parsed.name.len)
        address = assign_address(responder, &parsed.name, &reply->name_is_new);
    if (address && parsed.type != (address->family == AF_INET ? DNS_TYPE_A : DNS_TYPE_AAAA))
        address = NULL;
    reply->has_no_data = !address && parsed.name.len && parsed.code == DNS_NOERROR;
    reply->len = dns_reply_write(&parsed, address, reply->bytes);
}

const struct hostname *dns_responder_name_of(const struct dns_responder *responder,
                                             const struct address *address)
{
    uint32_t index = number_of(address) - responder->first;
    const struct dns_entry *dns_entry =
        index < responder->by_name.count ? entry_at(responder, index) : pin_at(responder, address);

    return dns_entry && address_equal(address, &dns_entry->address) ? &dns_entry->name : NULL;
}
