/* Checking the values at paths in a JSON document against rules, all in one pass.
 *
 * A path reaches whatever a lenient server could put there: keys that only resemble its own, the
 * items of a list where it expects one value, and one value where it expects a list. What no path
 * leads into need only be JSON: it may repeat keys, and nest to any depth. */
#pragma once

#include "policy/content_rule.h"

/* Zeroed, the document passes. */
struct json_path_outcome {
    const char *fault; /* static text that says why it cannot be read; or NULL */
    bool is_forbidden;
    size_t rule; /* the index of the rule that forbids it */
};

/* `json` need not have been checked, and is empty if there is no document. If it is forbidden,
 * `objection` gets the reason, which quotes no value. */
MUST_USE struct json_path_outcome json_path_judge_all(const struct field_rule *const *rules,
                                                      size_t count, struct slice json,
                                                      const struct session_values *session,
                                                      struct buf *objection);

/* Whether checked JSON passes one rule. */
MUST_USE bool json_path_judge(const struct field_rule *rule, struct slice json,
                              const struct session_values *session, struct buf *objection);
