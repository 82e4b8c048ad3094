/* Rules: `METHODS /path`, `* /path`, `/path`, or the word `all`.
 *
 * Doubt counts against a request. An `allow` rule must cover the path as it stands and as a
 * lenient server would shorten it; a `deny` rule catches it under any reading at all. */
#pragma once

#include "base/mem.h"
#include "policy/prefix_index.h"
#include "policy/request.h"
#include "policy/source_location.h"

struct rule {
    char *text;             /* in canonical spelling, for logs and messages */
    struct strings methods; /* sorted; empty for any */
    struct glob path, folded_path;
    bool is_all;     /* it was written as `all` */
    bool has_quirks; /* the pattern has a semicolon or a doubled slash */
    struct source_location place;
};

struct rules {
    struct rule *items;
    size_t count;
    struct prefix_index plain, folded; /* built by rules_sort(), and only for a long list */
};

/* Parse `text` and append it. The error starts with `place`. */
MUST_USE bool rules_add(struct rules *rules, struct slice text, struct source_location place,
                        struct error *error);

/* Sort by text, so that the rule which a verdict names does not depend on the order of writing. */
void rules_sort(struct rules *rules);
void rules_free(struct rules *rules);

/* Each returns the first rule that applies, or NULL. */
const struct rule *rules_find_allowing(const struct rules *rules, const char *method,
                                       const struct request_view *request);
const struct rule *rules_find_denying(const struct rules *rules,
                                      const struct request_view *request);

/* The same, whatever the rule's methods. */
const struct rule *rules_find_denying_path(const struct rules *rules,
                                           const struct request_view *request);
