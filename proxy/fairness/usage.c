#include "fairness/usage.h"

#include "fairness/fairness.h"

static struct usage *find_or_add(struct usage *parent, const char *name)
{
    struct hash_table *by_name = &parent->fairness->usages.by_name;
    struct hash_table_entry *entry = hash_table_find(by_name, slice_of(name));

    if (entry)
        return usage_retain(CONTAINER_OF(entry, struct usage, entry));

    struct usage *usage = NEW(struct usage);

    usage->fairness = parent->fairness;
    usage->parent = usage_retain(parent);
    usage->level = parent->level + 1;
    TAILQ_INIT(&usage->paused);
    stpcpy(usage->name, name);
    hash_table_add(by_name, &usage->entry, slice_of(usage->name));
    return usage_retain(usage);
}

struct usage *usage_of(struct fairness *fairness, const struct client_info *caller)
{
    struct client_key key;

    fairness->usages.total.fairness = fairness;
    client_key_of(caller, &key);

    struct usage *tenant = find_or_add(&fairness->usages.total, caller->policy);
    struct usage *client = find_or_add(tenant, key.text);

    client->is_alone = tenant->is_alone = !caller->pass.id[0] && !caller->client[0];
    usage_release(tenant);
    return client;
}

struct usage *usage_retain(struct usage *usage)
{
    usage->users++;
    return usage;
}

void usage_release(struct usage *usage)
{
    while (usage && --usage->users == 0 && usage->parent) {
        struct hash_table *by_name = &usage->fairness->usages.by_name;
        struct usage *parent = usage->parent;

        hash_table_remove(by_name, &usage->entry);
        if (by_name->count == 0)
            hash_table_free(by_name);
        free(usage);
        usage = parent;
    }
}

void usage_note_served(struct usage *client)
{
    client->served = client->parent->served = ++client->fairness->usages.total.served;
}

bool usage_is_before(const struct usage *client, const struct usage *other)
{
    return client->parent == other->parent ? client->served < other->served
                                           : client->parent->served < other->parent->served;
}
