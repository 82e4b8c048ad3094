#include "auth/client_limits.h"

#include "base/mem.h"

enum {
    IPV4_BYTES = 4,
    IPV6_NETWORK_BYTES = 8, /* one machine commonly has a whole /64 */
};

/* A client's, which is named by its key, or a tenant's. It lasts while any of it is used. */
struct share {
    struct hash_table_entry entry;
    struct share *tenant; /* NULL in a tenant's own */
    size_t used[SHARE_KINDS];
    char name[];
};

struct address_group {
    struct hash_table_entry entry;
    struct address address;
    TAILQ_HEAD(, unauthenticated) members; /* the oldest first */
    size_t count;
};

static void forget(struct hash_table *table, struct hash_table_entry *entry)
{
    hash_table_remove(table, entry);
    if (table->count == 0)
        hash_table_free(table);
}

static struct share *share_named(struct client_limits *client_limits, const char *name)
{
    struct hash_table_entry *entry = hash_table_find(&client_limits->shares, slice_of(name));

    if (entry)
        return CONTAINER_OF(entry, struct share, entry);

    struct share *share = mem_alloc(sizeof(*share) + strlen(name) + 1);

    stpcpy(share->name, name);
    hash_table_add(&client_limits->shares, &share->entry, slice_of(share->name));
    return share;
}

static struct share *share_of(struct client_limits *client_limits, const struct client_info *caller)
{
    struct client_key key;

    client_key_of(caller, &key);

    struct share *share = share_named(client_limits, key.text);

    if (!share->tenant)
        share->tenant = share_named(client_limits, caller->policy);
    return share;
}

static void free_if_unused(struct client_limits *client_limits, struct share *share)
{
    if (!share->used[SHARE_CONNECTIONS] && !share->used[SHARE_REQUESTS]) {
        forget(&client_limits->shares, &share->entry);
        free(share);
    }
}

static void drop_unused(struct client_limits *client_limits, struct share *share)
{
    free_if_unused(client_limits, share->tenant);
    free_if_unused(client_limits, share);
}

static bool is_used_up(const struct client_limits *client_limits, const struct share *share,
                       enum share_kind kind)
{
    return share->used[kind] == client_limits->share_limit ||
           (client_limits->has_several_tenants &&
            share->tenant->used[kind] + client_limits->used[kind] >= client_limits->room);
}

bool client_limits_take(struct client_limits *client_limits, const struct client_info *caller,
                        enum share_kind kind, struct share **share)
{
    *share = NULL;
    if (!caller->pass.id[0])
        return true;

    struct share *found = share_of(client_limits, caller);

    if (is_used_up(client_limits, found, kind)) {
        drop_unused(client_limits, found);
        return false;
    }
    found->used[kind]++;
    found->tenant->used[kind]++;
    client_limits->used[kind]++;
    *share = found;
    return true;
}

void client_limits_release(struct client_limits *client_limits, struct share *share,
                           enum share_kind kind)
{
    if (!share)
        return;
    share->used[kind]--;
    share->tenant->used[kind]--;
    client_limits->used[kind]--;
    drop_unused(client_limits, share);
}

/* A socket that listens on both families shows IPv4 as ::ffff:a.b.c.d. */
static struct slice network_of(const struct address *address)
{
    struct slice bytes = {(const char *)address->bytes, sizeof(address->bytes)};

    if (address->family != AF_INET6 || slice_skip(&bytes, S("\0\0\0\0\0\0\0\0\0\0\xff\xff")))
        return slice_take(&bytes, IPV4_BYTES);
    return slice_take(&bytes, IPV6_NETWORK_BYTES);
}

void client_limits_add_unauthenticated(struct client_limits *client_limits,
                                       struct unauthenticated *unauthenticated,
                                       const struct address *from)
{
    struct hash_table_entry *entry =
        hash_table_find(&client_limits->address_groups, network_of(from));
    struct address_group *address_group =
        entry ? CONTAINER_OF(entry, struct address_group, entry) : NEW(struct address_group);

    if (!entry) {
        address_group->address = *from;
        TAILQ_INIT(&address_group->members);
        hash_table_add(&client_limits->address_groups, &address_group->entry,
                       network_of(&address_group->address));
    }
    TAILQ_INSERT_TAIL(&address_group->members, unauthenticated, link);
    unauthenticated->address_group = address_group;
    address_group->count++;
    client_limits->unauthenticated_count++;
}

void client_limits_remove_unauthenticated(struct client_limits *client_limits,
                                          struct unauthenticated *unauthenticated)
{
    struct address_group *address_group = STEAL(unauthenticated->address_group);

    if (!address_group)
        return;
    TAILQ_REMOVE(&address_group->members, unauthenticated, link);
    client_limits->unauthenticated_count--;
    if (--address_group->count == 0) {
        forget(&client_limits->address_groups, &address_group->entry);
        free(address_group);
    }
}

struct unauthenticated *
client_limits_choose_unauthenticated(const struct client_limits *client_limits)
{
    struct address_group *largest =
        CONTAINER_OF(client_limits->address_groups.oldest, struct address_group, entry);

    for (struct hash_table_entry *entry = client_limits->address_groups.oldest; entry;
         entry = entry->newer)
        if (CONTAINER_OF(entry, struct address_group, entry)->count > largest->count)
            largest = CONTAINER_OF(entry, struct address_group, entry);
    return TAILQ_FIRST(&largest->members);
}
