/* From libyaml's events to a tree. libyaml by itself accepts duplicate keys and any depth. */
#include <yaml.h>

#include "base/bounds.h"
#include "kubernetes/tree.h"

struct anchor {
    struct hash_table_entry entry;
    char *name;
    struct tree *copy; /* the original may be merged away */
};

struct reader {
    yaml_parser_t yaml;
    yaml_event_t event; /* the current one */
    struct source_location start;
    struct hash_table anchors;
    struct tree_size *spent;
    struct error *error;
};

static struct source_location place_of(const struct reader *reader, yaml_mark_t mark)
{
    return (struct source_location){reader->start.file, reader->start.line + (unsigned)mark.line,
                                    (unsigned)mark.column + 1};
}

static bool refuse(const struct reader *reader, const char *problem)
{
    return source_location_error(place_of(reader, reader->event.start_mark), reader->error, "%s",
                                 problem);
}

static bool next_event(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->yaml, &reader->event))
        return true;
    if (!reader->yaml.problem)
        mem_fail();
    return source_location_error(place_of(reader, reader->yaml.problem_mark), reader->error,
                                 "bad YAML or JSON: %s; check the indentation and quotes",
                                 reader->yaml.problem);
}

/* A tree like `model` with no key or child, if the limits allow. */
static struct tree *make(struct reader *reader, const struct tree *model, const char *tag,
                         unsigned depth)
{
    reader->spent->bytes += model->text.len + slice_of(tag).len;
    if (depth > MANIFEST_NESTING_MAX) {
        refuse(reader, "this nests deeper than the limit of " TEXT_OF(MANIFEST_NESTING_MAX));
        return NULL;
    }
    if (++reader->spent->values > MANIFEST_VALUES_MAX ||
        reader->spent->bytes > MANIFEST_BYTES_MAX) {
        refuse(reader, "the manifests are over the limit on values or bytes, with aliases written "
                       "out; give fewer at once");
        return NULL;
    }

    struct tree *tree = tree_new_string(model->text);

    tree->kind = model->kind;
    tree->style = model->style;
    tree->tag = tag ? mem_strdup(tag) : NULL;
    tree->place = place_of(reader, reader->event.start_mark);
    return tree;
}

static void forget_anchor(struct reader *reader, struct hash_table_entry *entry)
{
    struct anchor *anchor = CONTAINER_OF(entry, struct anchor, entry);

    hash_table_remove(&reader->anchors, entry);
    tree_free(anchor->copy);
    free(anchor->name);
    free(anchor);
}

/* NOLINTBEGIN(misc-no-recursion): MANIFEST_NESTING_MAX bounds it. */
static struct tree *copy_of(struct reader *reader, const struct tree *original, unsigned depth)
{
    AUTO_TREE struct tree *copy = make(reader, original, original->tag, depth);

    if (!copy || (original->key && !(copy->key = copy_of(reader, original->key, depth))))
        return NULL;
    FOR_EACH (child, original->children) {
        struct tree *made = copy_of(reader, *child, depth + 1);

        if (!made)
            return NULL;
        VEC_PUSH(copy->children, made);
    }
    return STEAL(copy);
}

static bool set_anchor(struct reader *reader, const char *name, const struct tree *tree)
{
    struct hash_table_entry *earlier = hash_table_find(&reader->anchors, slice_of(name));
    struct anchor *anchor = NEW(struct anchor);

    if (earlier)
        forget_anchor(reader, earlier);
    anchor->name = mem_strdup(name);
    anchor->copy = copy_of(reader, tree, 0);
    hash_table_add(&reader->anchors, &anchor->entry, slice_of(anchor->name));
    return anchor->copy != NULL;
}

static struct tree *read_alias(struct reader *reader, unsigned depth)
{
    struct hash_table_entry *entry =
        hash_table_find(&reader->anchors, slice_of((const char *)reader->event.data.alias.anchor));

    if (entry)
        return copy_of(reader, CONTAINER_OF(entry, struct anchor, entry)->copy, depth);
    refuse(reader, "this alias has no anchor above it in its document");
    return NULL;
}

static struct tree *read_tree(struct reader *reader, unsigned depth);

static bool read_items(struct reader *reader, struct tree *list, unsigned depth)
{
    while (next_event(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;

        struct tree *item = read_tree(reader, depth + 1);

        if (!item)
            return false;
        VEC_PUSH(list->children, item);
    }
    return false;
}

static void add_member(struct tree *map, struct hash_table *keys, struct tree *member)
{
    hash_table_add(keys, &member->as_key, member->key->text);
    VEC_PUSH(map->children, member);
}

/* Take from `source`, a mapping or a list of them, the members that `map` does not have yet. */
static bool merge(struct reader *reader, struct tree *map, struct hash_table *keys,
                  struct tree *source)
{
    if (source->kind == TREE_SCALAR)
        return source_location_error(source->place, reader->error, "<< takes a mapping");
    FOR_EACH (child, source->children) {
        if (source->kind == TREE_LIST && !merge(reader, map, keys, *child))
            return false;
        if (source->kind == TREE_MAP && !hash_table_find(keys, (*child)->key->text))
            add_member(map, keys, STEAL(*child));
    }
    return true;
}

static struct tree *read_member(struct reader *reader, unsigned depth)
{
    AUTO_TREE struct tree *key = read_tree(reader, depth);

    if (key && (key->kind != TREE_SCALAR || key->tag)) {
        source_location_error(key->place, reader->error,
                              "a key must be text with no tag; render any {{ template }} first");
        return NULL;
    }

    struct tree *value = key && next_event(reader) ? read_tree(reader, depth) : NULL;

    if (value)
        value->key = STEAL(key);
    return value;
}

static bool read_members(struct reader *reader, struct tree *map, unsigned depth)
{
    CLEANUP(hash_table_free) struct hash_table keys = {0};
    AUTO_TREE struct tree *merged = NULL;

    while (next_event(reader)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return !merged || merge(reader, map, &keys, merged);

        AUTO_TREE struct tree *member = read_member(reader, depth + 1);

        if (!member)
            return false;

        const struct tree *key = member->key;
        bool merges = tree_is_plain(key) && slice_equal(key->text, S("<<"));

        if (merges ? merged != NULL : hash_table_find(&keys, key->text) != NULL)
            return source_location_error(key->place, reader->error,
                                         "duplicate key '%.*s'; remove one",
                                         EXCERPT_ARG(key->text));
        if (merges)
            merged = STEAL(member);
        else
            add_member(map, &keys, STEAL(member));
    }
    return false;
}

static struct tree model_of_scalar(const yaml_event_t *event)
{
    struct tree model = {
        .text = {(const char *)event->data.scalar.value, event->data.scalar.length},
        .style = (int)event->data.scalar.style,
    };

    /* Inside [ ] or { }, libyaml would write an empty null as an empty string. */
    if (tree_is_plain(&model) && !model.text.len && !event->data.scalar.tag)
        model.text = S("null");
    return model;
}

/* The value that starts with the current event. */
static struct tree *read_tree(struct reader *reader, unsigned depth)
{
    const yaml_event_t *event = &reader->event;
    const yaml_char_t *anchor, *tag;
    struct tree model;

    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);
    if (event->type == YAML_SEQUENCE_START_EVENT) {
        model = (struct tree){.kind = TREE_LIST, .style = (int)event->data.sequence_start.style};
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        model = (struct tree){.kind = TREE_MAP, .style = (int)event->data.mapping_start.style};
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    } else {
        model = model_of_scalar(event);
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
    }
    if (tag && tag[strspn((const char *)tag, "!,.:0123456789abcdefghijklmnopqrstuvwxyz")]) {
        refuse(reader, "Kubernetes knows no such tag; a value that starts with '!' needs quotes");
        return NULL;
    }

    AUTO_FREE char *name = anchor ? mem_strdup((const char *)anchor) : NULL;
    AUTO_TREE struct tree *tree = make(reader, &model, (const char *)tag, depth);

    if (!tree || (tree->kind == TREE_LIST && !read_items(reader, tree, depth)) ||
        (tree->kind == TREE_MAP && !read_members(reader, tree, depth)) ||
        (name && !set_anchor(reader, name, tree)))
        return NULL;
    return STEAL(tree);
}
/* NOLINTEND(misc-no-recursion) */

static struct tree *read_stream(struct reader *reader)
{
    AUTO_TREE struct tree *root = NULL;

    while (next_event(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return root ? STEAL(root) : tree_of("null");
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (root) {
            refuse(reader, "a second document starts here; put a line of '---' before it");
            break;
        }
        if (!next_event(reader) || !(root = read_tree(reader, 0)))
            break;
    }
    return NULL;
}

struct tree *tree_read(struct slice text, struct source_location start, struct tree_size *spent,
                       struct error *error)
{
    struct reader reader = {.start = start, .spent = spent, .error = error};

    if (!yaml_parser_initialize(&reader.yaml))
        mem_fail();
    yaml_parser_set_input_string(&reader.yaml, (const unsigned char *)(text.len ? text.ptr : ""),
                                 text.len);

    struct tree *root = read_stream(&reader);

    while (reader.anchors.oldest)
        forget_anchor(&reader, reader.anchors.oldest);
    hash_table_free(&reader.anchors);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.yaml);
    return root;
}
