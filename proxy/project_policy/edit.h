/* Adding a rule to a policy's text, and changing nothing else in it. Pure. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Append `bytes` to `out` with `rule` in its top-level `allow`, unless it is there already.
 * Comments, layout, line ends and the encoding are kept. `file` names it in messages. */
MUST_USE bool policy_edit_add_allow(struct buf *out, struct slice bytes, const char *file,
                                    struct slice rule, struct error *error);
