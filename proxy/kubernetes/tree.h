/* A YAML or JSON document that can be edited and written out again. Unlike a policy's
 * (config/document.h), it keeps each scalar's exact text and style, and so its type. Aliases and
 * merge keys are written out as it is read, so an edit changes one place, and a check misses none.
 *
 * Whatever only looks at a tree takes NULL for one that is absent. */
#pragma once

#include "base/buf.h"
#include "base/hash_table.h"
#include "base/mem.h"
#include "policy/source_location.h"

struct tree {
    enum tree_kind {
        TREE_SCALAR,
        TREE_LIST,
        TREE_MAP,
    } kind;
    struct slice text;           /* a scalar's; owned, and terminated */
    VEC(struct tree *) children; /* a list's items, or a mapping's values */
    struct tree *key;            /* for a mapping's value */
    char *tag;                   /* or NULL */
    int style;                   /* libyaml's, for its kind */
    struct source_location place;
    struct hash_table_entry as_key; /* only the reader uses it */
};

/* A string, whatever it looks like. */
MUST_USE struct tree *tree_new_string(struct slice text);

/* From YAML that is a constant of ours. */
MUST_USE struct tree *tree_of(const char *yaml);

void tree_free(struct tree *tree);

static inline void tree_free_at(struct tree **tree)
{
    tree_free(*tree);
}
#define AUTO_TREE CLEANUP(tree_free_at)

/* Point `child` at each child of a tree that may be NULL. */
#define FOR_EACH_CHILD(child, tree) FOR_EACH (child, tree_or_empty(tree)->children)
const struct tree *tree_or_empty(const struct tree *tree);

/* What a path of keys such as "a.b" leads to. A null counts as absent, as it does to Kubernetes. */
struct tree *tree_get(const struct tree *tree, const char *path);

/* The text of the scalar there, or "". */
const char *tree_text(const struct tree *tree, const char *path);

/* The first item of a list that has this "name". */
struct tree *tree_find_named(const struct tree *list, const char *name);

bool tree_is_plain(const struct tree *tree);
bool tree_is_null(const struct tree *tree);

/* Present, and not one of YAML 1.1's words for false. */
bool tree_is_on(const struct tree *tree);

/* These take `value` or `item`. A member that is replaced keeps its position. */
void tree_set(struct tree *map, const char *key, struct tree *value);
void tree_insert(struct tree *list, size_t index, struct tree *item);
void tree_append(struct tree *list, struct tree *item);

/* Put `item` in place of every item that has its "name", or else at the end. */
void tree_put_named(struct tree *list, struct tree *item);

/* Add the members of `yaml`, a mapping of ours, that `map` lacks at any depth. */
void tree_add_defaults(struct tree *map, const char *yaml);

/* What earlier documents have used of the limits, with aliases written out. */
struct tree_size {
    size_t values, bytes;
};

/* `text` is UTF-8 that starts at `start`, and holds at most one document. */
MUST_USE struct tree *tree_read(struct slice text, struct source_location start,
                                struct tree_size *spent, struct error *error);

void tree_write_yaml(struct buf *out, const struct tree *tree);

/* For a tree that was read from JSON. */
void tree_write_json(struct buf *out, const struct tree *tree);
