/* A YAML or JSON file as a tree in which every value knows its place. */
#pragma once

#include "base/hash_table.h"
#include "base/mem.h"
#include "policy/source_location.h"

struct document_size {
    size_t values, bytes;
};

struct node {
    enum node_kind {
        NODE_NULL,
        NODE_TEXT,
        NODE_LIST,
        NODE_MAP,
    } kind;
    char *text;                        /* with no control character, nor blanks at its ends */
    VEC(struct node *) children;       /* a list's items, or a map's keys; keys are distinct text */
    struct node *value;                /* for a key, its value */
    struct source_location place, end; /* of its first character, and of what follows its last */
    struct document_size size;         /* with all that is below it */

    /* Only the parser uses these. */
    bool is_alias; /* it borrows `text` and `children` */
    char *anchor;
    struct hash_table_entry as_key, as_anchor;
};

struct document {
    const struct node *root; /* NULL if the file has no content */
    VEC(struct node *) nodes;
};

/* `spent` is how much earlier files used of the limits, and grows. Places borrow `file`.
 * Free the document whether or not this succeeds. */
MUST_USE bool document_parse(struct document *document, struct slice bytes, const char *file,
                             struct document_size *spent, struct error *error);
void document_free(struct document *document);

/* Add `size` to `spent`. If that passes a limit, the error has the place of `node`. */
MUST_USE bool document_charge(struct document_size *spent, const struct node *node,
                              struct document_size size, struct error *error);
