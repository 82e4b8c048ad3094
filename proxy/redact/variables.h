/* Which of the user's environment variables a workload may inherit. Pure. */
#pragma once

#include "base/mem.h"
#include "base/slice.h"

/* From the loosest to the strictest. */
enum variables_mode {
    VARIABLES_UNSTATED, /* means scrub */
    VARIABLES_PASSTHROUGH,
    VARIABLES_SCRUB,
    VARIABLES_STRICT,
};

struct variable_rules {
    enum variables_mode mode;
    struct strings allow; /* names, each perhaps ending in '*' */
    struct strings set;   /* NAME=value */
};

/* NULL if the variable may pass. Otherwise static text that says why not. */
const char *variables_refusal(const struct variable_rules *rules, struct slice name,
                              struct slice value);

/* Whether either the name or the value suggests a secret. */
bool variable_looks_secret(struct slice name, struct slice value);

/* Whether it is one, such as LD_LIBRARY_PATH, that is refused for listing where code is found. */
bool variable_is_search_path(struct slice name);

/* Whether programs may quietly do something else without it. */
bool variable_is_consequential(struct slice name);

/* The part of NAME=value before the '='. */
struct slice variable_name(const char *variable);

/* Where `name` is in a list of NAME=value, or NULL. */
char **variables_find(const struct strings *variables, struct slice name);
