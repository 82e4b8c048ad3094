#include "auth/revocations.h"

#include "base/mem.h"

struct revocation_name revocation_name_client(const char *policy, const char *client)
{
    struct revocation_name name;

    stpcpy(stpcpy(stpcpy(name.text, policy), "~"), client);
    return name;
}

void revocation_write(struct buf *out, const char *name, time_t until)
{
    buf_format(out, "%lld %s\n", (long long)until, name);
}

static bool is_name(struct slice name)
{
    struct slice first;

    return slice_split(&name, '~', &first) ? token_is_name(first) && token_is_client(name)
                                           : token_is_id(first);
}

static struct revocation *find(const struct revocations *revocations, struct slice name)
{
    struct hash_table_entry *entry = hash_table_find(&revocations->table, name);

    return entry ? CONTAINER_OF(entry, struct revocation, entry) : NULL;
}

static void drop(struct revocations *revocations, struct revocation *revocation)
{
    hash_table_remove(&revocations->table, &revocation->entry);
    free(revocation);
}

static void add(struct revocations *revocations, struct slice name, time_t until)
{
    struct revocation *revocation = mem_alloc(sizeof(*revocation) + name.len + 1);

    revocation->until = until;
    memcpy(revocation->name, name.ptr, name.len);
    hash_table_add(&revocations->table, &revocation->entry, slice_of(revocation->name));
}

static bool apply(struct revocations *revocations, struct slice line, time_t now)
{
    struct slice digits;
    uint64_t until;

    if (!slice_split(&line, ' ', &digits) || !slice_to_number(digits, REVOCATION_FOREVER, &until) ||
        !is_name(line))
        return false;

    struct revocation *earlier = find(revocations, line);

    if (earlier)
        drop(revocations, earlier);
    if ((time_t)until > now)
        add(revocations, line, (time_t)until);
    return true;
}

bool revocations_apply(struct revocations *revocations, struct slice lines, time_t now)
{
    bool is_sound = true;

    for (struct slice line; lines.len;)
        is_sound &= slice_split(&lines, '\n', &line) && apply(revocations, line, now);
    return is_sound;
}

void revocations_write(struct buf *out, const struct revocations *revocations)
{
    FOR_EACH_REVOCATION (each, *revocations)
        revocation_write(out, each->name, each->until);
}

time_t revocations_find(const struct revocations *revocations, const char *name)
{
    const struct revocation *revocation = find(revocations, slice_of(name));

    return revocation ? revocation->until : 0;
}

bool revocations_cover(const struct revocations *revocations, const struct client_info *caller,
                       time_t now)
{
    if (revocations->table.count == 0)
        return false;

    struct revocation_name client = revocation_name_client(caller->policy, caller->client);

    return revocations_find(revocations, caller->pass.id) > now ||
           revocations_find(revocations, client.text) > now;
}

void revocations_prune(struct revocations *revocations, size_t count, time_t now)
{
    for (size_t left = count < revocations->table.count ? count : revocations->table.count; left;
         left--) {
        struct revocation *next = CONTAINER_OF(revocations->table.oldest, struct revocation, entry);

        if (next->until > now)
            hash_table_touch(&revocations->table, &next->entry);
        else
            drop(revocations, next);
    }
}

void revocations_free(struct revocations *revocations)
{
    revocations_prune(revocations, SIZE_MAX, REVOCATION_FOREVER);
    hash_table_free(&revocations->table);
    *revocations = (struct revocations){0};
}
