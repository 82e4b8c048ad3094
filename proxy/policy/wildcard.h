/* Patterns for names and values: refs, fields, tools and arguments.
 *
 * As with paths, doubt counts against a request. In a pattern that allows, `*` stops at a slash and
 * `**` does not. A pattern that denies ignores letter case, and its `*` matches slashes too. */
#pragma once

#include "base/mem.h"
#include "policy/glob.h"

struct wildcard {
    char *text;
    struct glob strict, loose;
};

struct wildcards {
    struct wildcard *items;
    size_t count;
};

/* `text` has no control character. The list stays sorted. */
MUST_USE bool wildcards_add(struct wildcards *list, const char *text, struct error *error);
void wildcards_free(struct wildcards *list);

/* A pattern with a slash and a star allows nothing that has `..` for a segment, or a control
 * character. */
bool wildcards_allow(const struct wildcards *list, struct slice text);

/* The same, for a list whose patterns may have {session:KEY}. */
bool wildcards_allow_for(const struct wildcards *list, struct slice text,
                         const struct session_values *session);

/* The pattern that denies `text`, or NULL. */
const char *wildcards_deny(const struct wildcards *list, struct slice text,
                           const struct session_values *session);

/* For messages: the patterns with commas between, or "none". */
void wildcards_add_text(struct buf *out, const struct wildcards *list);
