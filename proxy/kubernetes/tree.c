#include "kubernetes/tree.h"

#include <yaml.h>

struct tree *tree_new_string(struct slice text)
{
    struct tree *tree = NEW(struct tree);

    tree->text = (struct slice){slice_dup(text), text.len};
    tree->style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return tree;
}

struct tree *tree_of(const char *yaml)
{
    struct error error;

    return mem_must(tree_read(slice_of(yaml), (struct source_location){"keymoat", 1, 1},
                              &(struct tree_size){0}, &error));
}

/* NOLINTNEXTLINE(misc-no-recursion): MANIFEST_NESTING_MAX bounds it. */
void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    FOR_EACH (child, tree->children)
        tree_free(*child);
    tree_free(tree->key);
    free(tree->children.items);
    mem_free_at(&tree->text.ptr);
    free(tree->tag);
    free(tree);
}

const struct tree *tree_or_empty(const struct tree *tree)
{
    static const struct tree empty;

    return tree ? tree : &empty;
}

static struct tree **find_member(const struct tree *map, struct slice key)
{
    if (!map || map->kind != TREE_MAP)
        return NULL;
    FOR_EACH (member, map->children)
        if (slice_equal((*member)->key->text, key))
            return member;
    return NULL;
}

struct tree *tree_get(const struct tree *tree, const char *path)
{
    struct tree *found = NULL;

    for (struct slice rest = slice_of(path), key; rest.len; tree = found) {
        slice_split(&rest, '.', &key);

        struct tree **member = find_member(tree, key);

        found = member && !tree_is_null(*member) ? *member : NULL;
    }
    return found;
}

const char *tree_text(const struct tree *tree, const char *path)
{
    const struct tree *found = tree_get(tree, path);

    return found && found->kind == TREE_SCALAR ? found->text.ptr : "";
}

struct tree *tree_find_named(const struct tree *list, const char *name)
{
    FOR_EACH_CHILD (item, list)
        if (strcmp(tree_text(*item, "name"), name) == 0)
            return *item;
    return NULL;
}

bool tree_is_plain(const struct tree *tree)
{
    return tree->kind == TREE_SCALAR && tree->style == YAML_PLAIN_SCALAR_STYLE && !tree->tag;
}

static bool is_one_of(const struct tree *tree, const char *words)
{
    for (struct slice rest = slice_of(words), word; tree_is_plain(tree) && rest.len;) {
        slice_split(&rest, ' ', &word);
        if (slice_equal(word, tree->text))
            return true;
    }
    return false;
}

bool tree_is_null(const struct tree *tree)
{
    return is_one_of(tree, "~ null Null NULL");
}

bool tree_is_on(const struct tree *tree)
{
    return tree && !is_one_of(tree, "false False FALSE no No NO n N off Off OFF");
}

void tree_set(struct tree *map, const char *key, struct tree *value)
{
    struct tree **member = find_member(map, slice_of(key));

    tree_free(value->key);
    if (member) {
        value->key = STEAL((*member)->key);
        tree_free(*member);
        *member = value;
    } else {
        value->key = tree_new_string(slice_of(key));
        value->key->style = YAML_PLAIN_SCALAR_STYLE;
        tree_append(map, value);
    }
}

void tree_insert(struct tree *list, size_t index, struct tree *item)
{
    if (list->children.count == 0) /* an empty one can only be written inline */
        list->style =
            list->kind == TREE_LIST ? YAML_BLOCK_SEQUENCE_STYLE : YAML_BLOCK_MAPPING_STYLE;
    VEC_PUSH(list->children, item);
    for (size_t i = list->children.count - 1; i > index; i--)
        list->children.items[i] = list->children.items[i - 1];
    list->children.items[index] = item;
}

void tree_append(struct tree *list, struct tree *item)
{
    tree_insert(list, list->children.count, item);
}

void tree_put_named(struct tree *list, struct tree *item)
{
    const char *name = tree_text(item, "name");
    size_t kept = 0, index = SIZE_MAX;

    FOR_EACH (other, list->children) {
        if (strcmp(tree_text(*other, "name"), name) != 0) {
            list->children.items[kept++] = *other;
            continue;
        }
        tree_free(*other);
        if (index == SIZE_MAX)
            index = kept;
    }
    list->children.count = kept;
    tree_insert(list, index == SIZE_MAX ? kept : index, item);
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than a constant of ours. */
static void move_missing(struct tree *map, struct tree *defaults)
{
    FOR_EACH (member, defaults->children) {
        AUTO_FREE char *key = slice_dup((*member)->key->text);
        struct tree *own = tree_get(map, key);

        if (!own)
            tree_set(map, key, STEAL(*member));
        else if (own->kind == TREE_MAP && (*member)->kind == TREE_MAP)
            move_missing(own, *member);
    }
}

void tree_add_defaults(struct tree *map, const char *yaml)
{
    AUTO_TREE struct tree *defaults = tree_of(yaml);

    move_missing(map, defaults);
}
