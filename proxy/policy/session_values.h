/* What a token sets for one session, such as repo=acme/web. Each value is literal text.
 *
 * It holds no pointer, so that it is copied with the client's other particulars. Pure. */
#pragma once

#include "base/bounds.h"
#include "base/error.h"
#include "json/writer.h"

/* Zeroed, it is empty. */
struct session_values {
    uint16_t len;
    char text[SESSION_VALUES_MAX]; /* KEY=VALUE and a newline, for each */
};

#define SESSION_KEY_RULE "small letters, digits and '_'"
bool session_is_key(struct slice text);

/* It fails for a key that is malformed or set already, a value that is empty or is not printable
 * ASCII, and for want of room. */
MUST_USE bool session_values_add(struct session_values *values, struct slice key,
                                 struct slice value, struct error *error);

/* Add each of `more` whose key is not set, as far as there is room. `more` may be NULL. */
void session_values_fall_back(struct session_values *values, const struct session_values *more);

/* Empty if it is not set, or `values` is NULL. */
struct slice session_values_get(const struct session_values *values, struct slice key);

static inline struct slice session_values_all(const struct session_values *values)
{
    return (struct slice){values->text, values->len};
}

/* Write the member "session", an object. */
void session_values_write(struct json_writer *json, const struct session_values *values);

/* Take the next pair from what session_values_all() gave. False at the end. */
bool session_values_next(struct slice *rest, struct slice *key, struct slice *value);
