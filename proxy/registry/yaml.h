/* Another tool's YAML, as a tree. Pure. Unlike a policy it may have tags, text of several lines and
 * a key twice, as those tools allow. Each scalar is a string, and nulls are left out. */
#pragma once

#include "json/cjson.h"

/* For cJSON_Delete(). NULL unless `text` is a mapping or is empty; `line` is then where the fault
 * is, and `problem` says what it is without quoting the text. */
MUST_USE cJSON *yaml_parse_mapping(struct slice text, size_t *line, const char **problem);

/* The same, but a merge key is no fault. It is kept as the member `<<`, for yaml_find_merged(). */
MUST_USE cJSON *yaml_parse_with_merge_keys(struct slice text, size_t *line, const char **problem);

/* The mapping's own member, or else the first that it merges; or NULL. */
const cJSON *yaml_find_merged(const cJSON *mapping, const char *key);
