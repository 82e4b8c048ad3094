#include "config/schema.h"

#include "base/escape.h"
#include "config/confinement.h"
#include "http/message.h"

static const char *const kind_names[] = {
    [NODE_NULL] = "empty",
    [NODE_TEXT] = "text",
    [NODE_LIST] = "a list",
    [NODE_MAP] = "a mapping",
};

const struct node *schema_find(const struct node *map, const char *name)
{
    if (map->kind == NODE_MAP)
        FOR_EACH (key, map->children)
            if (strcmp((*key)->text, name) == 0)
                return (*key)->value;
    return NULL;
}

static bool check_key(struct loader *loader, const struct node *written, const char *what,
                      const struct key *keys)
{
    struct nearest nearest = {.word = slice_of(written->text)};
    AUTO_BUF struct buf valid = {0};

    for (const struct key *key = keys; key->name; key++)
        if (strcmp(key->name, written->text) == 0)
            return key->flags & KEY_TENANT || !confinement_limits_keys(loader) ||
                   schema_fail(loader, written,
                               "a tenant cannot say '%s' in %s; the gateway's operator can, in a "
                               "-p file",
                               key->name, what);

    if (slice_contains(nearest.word, S("\xc2\xa0")))
        return schema_fail(loader, written, "this line has no-break spaces; use plain ones");
    for (const struct key *key = keys; key->name; key++) {
        nearest_offer(&nearest, key->name);
        buf_format(&valid, "%s%s", buf_len(&valid) ? ", " : "", key->name);
    }
    if (nearest.best)
        return schema_fail(loader, written, "unknown key '%s' in %s; did you mean '%s'?",
                           written->text, what, nearest.best);
    return schema_fail(loader, written, "unknown key '%.64s' in %s, which takes: %s", written->text,
                       what, buf_string(&valid));
}

static bool read_one(struct loader *loader, const struct node *node, const struct key *key,
                     void *target)
{
    if (!(key->flags & KEY_TEXT) || (node->kind == NODE_TEXT && *node->text))
        return key->read(loader, node, target);
    return schema_fail(loader, node, "%s'%s' must be text, but is %s%s",
                       key->flags & KEY_LIST ? "each item of " : "", key->name,
                       kind_names[node->kind == NODE_TEXT ? NODE_NULL : node->kind],
                       node->kind == NODE_MAP ? "; a value with ': ' or '{' in it needs quotes"
                                              : "");
}

bool schema_read_value(struct loader *loader, const struct node *node, const struct key *key,
                       void *object)
{
    void *target = (char *)object + key->offset;

    if (!(key->flags & KEY_LIST) || node->kind == NODE_TEXT || node->kind == NODE_MAP)
        return read_one(loader, node, key, target);
    FOR_EACH (item, node->children)
        if (!read_one(loader, *item, key, target))
            return false;
    return true;
}

static bool read_key(struct loader *loader, const struct node *map, const char *what,
                     const struct key *key, void *object)
{
    const struct node *node = schema_find(map, key->name);

    if (!node)
        return !(key->flags & KEY_REQUIRED) ||
               schema_fail(loader, map, "%s needs '%s'", what, key->name);
    return schema_read_value(loader, node, key, object);
}

bool schema_read(struct loader *loader, const struct node *node, const char *what,
                 const struct key *keys, void *object)
{
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return schema_fail(loader, node, "%s must be a mapping, such as '%s: ...', but is %s", what,
                           keys->name, kind_names[node->kind]);
    for (const struct key *key = keys; key->name; key++)
        if (key->flags & KEY_FIRST && !read_key(loader, node, what, key, object))
            return false;
    FOR_EACH (written, node->children)
        if (!check_key(loader, *written, what, keys))
            return false;
    for (const struct key *key = keys; key->name; key++)
        if (!(key->flags & (KEY_FIRST | KEY_COMPILED)) &&
            !read_key(loader, node, what, key, object))
            return false;
    return true;
}

bool schema_read_string(UNUSED struct loader *loader, const struct node *node, void *target)
{
    *(char **)target = mem_strdup(node->text);
    return true;
}

bool schema_is_true(const struct node *node)
{
    return node && http_list_contains(S("true,yes,on"), slice_of(node->text));
}

bool schema_read_bool(struct loader *loader, const struct node *node, void *target)
{
    bool *flag = target;

    *flag = schema_is_true(node);
    return *flag || http_list_contains(S("false,no,off"), slice_of(node->text)) ||
           schema_fail(loader, node, "expected true or false, not '%.64s'", node->text);
}
