/* Choosing among trees of settings, and merging them. Each function changes its first argument,
 * which is an object. Any other tree may be NULL. Pure. */
#pragma once

#include "json/cjson.h"

/* A key has dots between its parts, and a part may have wildcards, as in projects.*.mcpServers. */
void config_keep_only(cJSON *tree, const struct strings *keys);
void config_omit(cJSON *tree, const struct strings *keys);

/* In the lists and tables at `keys`, remove each entry that is for a folder which is not wanted. */
typedef bool config_folder_test(const void *context, const char *folder);
void config_keep_folders(cJSON *tree, const struct strings *keys, config_folder_test *is_wanted,
                         const void *context);

/* Bring `own` up to date with the user's settings, which were `before` and are `now`. It gets all
 * that they have and it lacks, and all that they have changed. Its other values stay. */
void config_follow(cJSON *own, const cJSON *before, const cJSON *now);

/* Add the members and the items of lists that `tree` lacks. Where both have a value, the first
 * keeps that of `tree`, and the second replaces it. */
void config_add_defaults(cJSON *tree, const cJSON *defaults);
void config_override(cJSON *tree, const cJSON *values);

/* Remove each value to which `other` gives one. */
void config_subtract(cJSON *tree, const cJSON *other);

/* Make in `tree` just those changes that turned `before` into `now`. */
void config_apply_changes(cJSON *tree, const cJSON *before, const cJSON *now);

/* The order of members counts, as it does for some programs' rules. */
bool config_equal(const cJSON *a, const cJSON *b);

static inline MUST_USE cJSON *config_copy(const cJSON *tree)
{
    return tree ? mem_must(cJSON_Duplicate(tree, true)) : json_new_object();
}
