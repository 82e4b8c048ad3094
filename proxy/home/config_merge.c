#include "home/config_merge.h"

#include <fnmatch.h>

#include "redact/secret_names.h"
#include "registry/settings_tree.h"

/* NOLINTBEGIN(misc-no-recursion): the parsers bound the depth. */

/* As FOR_EACH_MEMBER, for an object or an array whose present child may be removed. */
#define FOR_EACH_REMOVABLE(each, parent) \
    for (cJSON *each = (parent)->child, *next; each && (next = each->next, true); each = next)

static void remove_child(cJSON *parent, cJSON *child)
{
    cJSON_Delete(cJSON_DetachItemViaPointer(parent, child));
}

/* Whether one of `keys` names `member` itself. What is left of those that name something within it
 * goes to `within`. */
static bool match(const struct strings *keys, const cJSON *member, struct strings *within)
{
    bool is_named = false;

    FOR_EACH (key, *keys) {
        struct slice rest = slice_of(*key), first;
        bool has_more = slice_split(&rest, '.', &first);
        AUTO_FREE char *pattern = slice_dup(first);

        if (fnmatch(pattern, member->string, 0) != 0)
            continue;
        if (has_more && cJSON_IsObject(member))
            strings_add(within, rest.ptr);
        is_named |= !has_more;
    }
    return is_named;
}

void config_keep_only(cJSON *tree, const struct strings *keys)
{
    FOR_EACH_REMOVABLE (member, tree) {
        CLEANUP(strings_free) struct strings within = {0};

        if (match(keys, member, &within))
            continue;
        if (within.count)
            config_keep_only(member, &within);
        if (!within.count || !member->child)
            remove_child(tree, member);
    }
}

void config_omit(cJSON *tree, const struct strings *keys)
{
    FOR_EACH_REMOVABLE (member, tree) {
        CLEANUP(strings_free) struct strings within = {0};

        if (match(keys, member, &within))
            remove_child(tree, member);
        else if (within.count)
            config_omit(member, &within);
    }
}

/* An entry names its folder by its key, by its value, or by a member as Claude Code's plugins do.
 */
static const char *folder_of(const cJSON *entry)
{
    const char *names[] = {entry->string, cJSON_GetStringValue(entry),
                           json_text(entry, "projectPath")};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && names[i][0] == '/')
            return names[i];
    return NULL;
}

static void keep_folders(cJSON *entries, config_folder_test *is_wanted, const void *context)
{
    FOR_EACH_REMOVABLE (entry, entries)
        if (folder_of(entry) && !is_wanted(context, folder_of(entry)))
            remove_child(entries, entry);
}

void config_keep_folders(cJSON *tree, const struct strings *keys, config_folder_test *is_wanted,
                         const void *context)
{
    FOR_EACH_REMOVABLE (member, tree) {
        CLEANUP(strings_free) struct strings within = {0};
        bool had_entries = member->child != NULL;

        if (match(keys, member, &within))
            keep_folders(member, is_wanted, context);
        else if (within.count)
            config_keep_folders(member, &within, is_wanted, context);
        if (had_entries && !member->child && cJSON_IsArray(member))
            remove_child(tree, member);
    }
}

bool config_equal(const cJSON *a, const cJSON *b)
{
    if (!a || !b || (!a->child && !b->child))
        return cJSON_Compare(a, b, true);
    if (cJSON_IsArray(a) != cJSON_IsArray(b))
        return false;
    for (a = a->child, b = b->child; a && b; a = a->next, b = b->next)
        if (!slice_equal(slice_of(a->string), slice_of(b->string)) || !config_equal(a, b))
            return false;
    return !a && !b;
}

static bool has_item(const cJSON *list, const cJSON *wanted)
{
    FOR_EACH_ITEM (item, list)
        if (config_equal(item, wanted))
            return true;
    return false;
}

/* The words of a command are one value. Any other list is a set, such as one of rules. */
static bool is_set(const cJSON *member)
{
    return cJSON_IsArray(member) && !name_is_in("args command notify", slice_of(member->string));
}

static bool are_objects(const cJSON *a, const cJSON *b)
{
    return cJSON_IsObject(a) && cJSON_IsObject(b);
}

/* A value that is there already keeps its place. */
static void put(cJSON *object, const cJSON *member)
{
    if (json_member(object, member->string))
        cJSON_ReplaceItemInObjectCaseSensitive(object, member->string, config_copy(member));
    else
        json_set(object, member->string, config_copy(member));
}

static void follow_set(cJSON *own, const cJSON *before, const cJSON *now)
{
    FOR_EACH_REMOVABLE (item, own)
        if (has_item(before, item) && !has_item(now, item))
            remove_child(own, item);
    FOR_EACH_ITEM (item, now)
        if (!has_item(own, item))
            cJSON_AddItemToArray(own, config_copy(item));
}

/* What was added inside to a table or a set stays. Part of a server or a hook would be no use. */
static void follow_removal(cJSON *own, cJSON *mine, const cJSON *old)
{
    bool is_table =
        are_objects(mine, old) && !json_member(old, "command") && !json_member(old, "url");
    bool are_sets = is_set(mine) && is_set(old);

    if (is_table)
        config_follow(mine, old, NULL);
    if (are_sets)
        follow_set(mine, old, NULL);
    if ((!is_table && !are_sets) || !mine->child)
        remove_child(own, mine);
}

void config_follow(cJSON *own, const cJSON *before, const cJSON *now)
{
    bool has_changed = !config_equal(before, now);

    FOR_EACH_MEMBER (old, before)
        if (!json_member(now, old->string) && json_member(own, old->string))
            follow_removal(own, json_member(own, old->string), old);
    FOR_EACH_MEMBER (fresh, now) {
        cJSON *mine = json_member(own, fresh->string);
        const cJSON *old = cJSON_IsObject(before) ? json_member(before, fresh->string) : NULL;

        if (are_objects(mine, fresh))
            config_follow(mine, old, fresh);
        else if (is_set(mine) && is_set(fresh))
            follow_set(mine, old, fresh);
        else if (!mine || cJSON_IsObject(fresh) || is_set(fresh) || !config_equal(old, fresh))
            put(own, fresh);

        /* Moving each to the end gives the members the user's order. */
        if (has_changed)
            cJSON_AddItemToArray(own, cJSON_DetachItemFromObjectCaseSensitive(own, fresh->string));
    }
}

static void add(cJSON *tree, const cJSON *other, bool replaces)
{
    FOR_EACH_MEMBER (member, other) {
        cJSON *mine = json_member(tree, member->string);

        if (are_objects(mine, member))
            add(mine, member, replaces);
        else if (is_set(mine) && is_set(member))
            follow_set(mine, NULL, member);
        else if (!mine || replaces)
            put(tree, member);
    }
}

void config_add_defaults(cJSON *tree, const cJSON *defaults)
{
    add(tree, defaults, false);
}

void config_override(cJSON *tree, const cJSON *values)
{
    add(tree, values, true);
}

void config_subtract(cJSON *tree, const cJSON *other)
{
    FOR_EACH_MEMBER (member, other) {
        cJSON *mine = json_member(tree, member->string);

        if (are_objects(mine, member))
            config_subtract(mine, member);
        if (mine && (!are_objects(mine, member) || !mine->child))
            remove_child(tree, mine);
    }
}

void config_apply_changes(cJSON *tree, const cJSON *before, const cJSON *now)
{
    FOR_EACH_MEMBER (old, before) {
        cJSON *mine = json_member(tree, old->string);

        if (!mine || json_member(now, old->string))
            continue;
        if (are_objects(mine, old))
            config_subtract(mine, old);
        if (!are_objects(mine, old) || !mine->child)
            remove_child(tree, mine);
    }
    FOR_EACH_MEMBER (fresh, now) {
        cJSON *mine = json_member(tree, fresh->string);
        const cJSON *old = cJSON_IsObject(before) ? json_member(before, fresh->string) : NULL;

        if (are_objects(mine, fresh))
            config_apply_changes(mine, old, fresh);
        else if (!config_equal(old, fresh))
            put(tree, fresh);
    }
}

/* NOLINTEND(misc-no-recursion) */
