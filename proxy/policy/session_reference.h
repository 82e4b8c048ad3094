/* `{session:KEY}` in a policy's text, and putting a session's values in its place. Pure. */
#pragma once

#include "base/buf.h"
#include "policy/session_values.h"

#define SESSION_REFERENCE_START "{session:"

/* Whether it has the start of one, be it well formed or not. */
bool session_is_referred_to(struct slice text);

/* Take `rest` up to the end of its first reference. With none, or a malformed one, it is false and
 * nothing is taken. */
bool session_take_reference(struct slice *rest, struct slice *before, struct slice *key);

/* Append `text` with a value for each reference. What a value holds is not searched again.
 * `add_value` escapes it, or is NULL. False if a key is not set. */
MUST_USE bool session_fill_in(struct buf *out, struct slice text,
                              const struct session_values *session,
                              void (*add_value)(struct buf *out, struct slice value));

/* Take the folder of an absolute path that no value changes, with its last slash. */
struct slice session_take_folder(struct slice *path);

/* For messages: `text` filled in, or else as it is. For free(). */
MUST_USE char *session_describe(const char *text, const struct session_values *session);
