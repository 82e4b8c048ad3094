/* Reading JSON in place. A value is the slice that spells it, so there is no tree, and a document
 * costs no memory beyond its own. Text must first pass json_check() or json_flat_read(); apart
 * from those, only json_skip and json_checker functions take unchecked text. */
#pragma once

#include "base/bounds.h"
#include "base/buf.h"
#include "base/mem.h"

/* NULL if `text` is one value of RFC 8259 in UTF-8, in which no object repeats a key and every key
 * is sound (see json_decode). Otherwise static text that says what is wrong. */
MUST_USE const char *json_check(struct slice text);

/* json_check() in steps, for a caller that reads as it checks. Set `rest`, and zero the others. */
struct json_checker {
    struct slice rest;
    const char *fault;  /* what is wrong, if it is more than the grammar */
    VEC(uint64_t) keys; /* the hashes of the keys of every open object */
    size_t capacity, values, depth;
    struct buf room, nesting;
};

/* Takes the value of a member, whose decoded `key` lasts until then; or with no key, an item. */
typedef bool json_child_fn(struct json_checker *checker, const struct slice *key, void *argument);

/* Take one value, with all of json_check()'s checks. `take_child` takes each value within it. */
MUST_USE bool json_checker_take(struct json_checker *checker, json_child_fn *take_child,
                                void *argument);

/* Take one value, and check only its grammar. It may have any keys, size and depth. */
MUST_USE bool json_checker_skip(struct json_checker *checker);

/* Free the checker, and return what json_check() would. `is_taken` is the outermost take's result.
 */
MUST_USE const char *json_checker_finish(struct json_checker *checker, bool is_taken);

/* Move past a valid string or number, or return false. GraphQL writes these the same way. */
MUST_USE bool json_skip_string(struct slice *rest);
MUST_USE bool json_skip_number(struct slice *rest);

void json_skip_spaces(struct slice *rest);

/* The first byte of the next key or value; or 0 at the end of a list, an object or the text. */
char json_peek(struct slice *rest);

/* The next key or value; empty at such an end. */
struct slice json_take(struct slice *rest);

static inline bool json_is(struct slice value, char opener)
{
    return value.len && value.ptr[0] == opener;
}

/* A cursor on the items of a list, or on the keys and values of an object in turn. */
static inline struct slice json_inside(struct slice value)
{
    slice_take(&value, 1);
    return value;
}

/* What a string stands for, which may borrow from `room`. False if it is no string, or if it is
 * unsound: parsers disagree over NUL, and over half of a surrogate pair. Also false if it has an
 * escape and is over CONTENT_DECODED_MAX. */
MUST_USE bool json_decode(struct slice value, struct buf *room, struct slice *text);

/* Append what the inside of a string stands for, and return whether it is sound. NUL is appended
 * all the same, and half of a surrogate pair becomes U+FFFD. */
bool json_unescape(struct buf *out, struct slice content);

/* Whether a lenient server could take one for the other: Go ignores letter case, even beyond ASCII,
 * and Protocol Buffers read both `urlContext` and `url_context`. */
bool json_key_resembles(struct slice key, struct slice name);

/* An object's member, or an empty slice. False if it has a key that only resembles `name`. */
MUST_USE bool json_find(struct slice object, struct slice name, struct slice *value);

/* The members of a flat object, such as a line of an audit log. They borrow from its text. */
struct json_flat {
    struct json_flat_member {
        struct slice name;
        struct slice value; /* as it is written; a string without its quotes */
        bool is_string;
    } items[AUDIT_MEMBERS_MAX];
    size_t count;
};

/* Check and index an object of strings, integers, booleans and nulls. Only a spelling that every
 * parser reads alike passes: no white space, no name twice in any letter case, no escape in a name,
 * no NUL byte and nothing after. Returns NULL, or static text that says what is wrong. */
MUST_USE const char *json_flat_read(struct slice line, struct json_flat *members);

/* Empty if there is no such string. Escapes are left as they are. */
struct slice json_flat_string(const struct json_flat *members, struct slice name);

/* False unless the member is an integer from 0 to INT64_MAX. */
MUST_USE bool json_flat_number(const struct json_flat *members, struct slice name,
                               uint64_t *number);
