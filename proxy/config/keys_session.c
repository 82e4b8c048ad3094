/* `session`, and the values that a policy's tests are judged with. */
#include "config/schema.h"

static bool read_pattern(struct loader *loader, const struct node *node, void *target)
{
    return wildcards_add(target, node->text, loader->error) ||
           source_location_prefix(node->place, loader->error);
}

static bool read_key(struct loader *loader, const struct node *name, struct session_rules *rules)
{
    const struct key patterns = {name->text, read_pattern, offsetof(struct session_key, patterns),
                                 KEY_LIST | KEY_TEXT};

    if (!session_is_key(slice_of(name->text)))
        return schema_fail(loader, name, "a key of 'session' takes " SESSION_KEY_RULE);
    if (rules->count == SESSION_KEYS_MAX)
        return schema_fail(loader, name, "a policy can declare up to %d keys of 'session'",
                           SESSION_KEYS_MAX);
    VEC_PUSH(*rules, (struct session_key){.name = mem_strdup(name->text), .place = name->place});

    struct session_key *key = &rules->items[rules->count - 1];

    return schema_read_value(loader, name->value, &patterns, key) &&
           (key->patterns.count ||
            schema_fail(loader, name, "say what '%s' must match, such as \"*\" or \"acme/*\"",
                        name->text));
}

bool keys_read_session(struct loader *loader, const struct node *node, void *target)
{
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return schema_fail(loader, node,
                           "'session' must be a mapping from keys to patterns, such as "
                           "'repo: \"acme/*\"'");
    FOR_EACH (name, node->children)
        if (!read_key(loader, *name, target))
            return false;
    return true;
}

bool keys_read_session_values(struct loader *loader, const struct node *node, void *target)
{
    if (node->kind != NODE_MAP)
        return schema_fail(loader, node,
                           "the tests' 'session' must be a mapping, such as 'repo: acme/web'");
    FOR_EACH (name, node->children)
        if (!session_values_add(target, slice_of((*name)->text), slice_of((*name)->value->text),
                                loader->error))
            return source_location_prefix((*name)->place, loader->error);
    return true;
}
