/* Another program's file of settings, as a tree, and back. Comments are not kept. Pure. */
#pragma once

#include "base/buf.h"
#include "json/cjson.h"

/* In the last three, a member holds all the lines of one key as they were written, and a section
 * is an object. */
enum config_syntax {
    CONFIG_JSON, /* perhaps with comments and trailing commas */
    CONFIG_TOML,
    CONFIG_INI,
    CONFIG_YARNRC,
    CONFIG_YAML,
};

/* For cJSON_Delete(). A file with nothing in it gives an empty object. If it is damaged the result
 * is NULL, and `line` is where the reading stopped. */
MUST_USE cJSON *config_file_parse(enum config_syntax syntax, struct slice text, size_t *line);

void config_file_print(struct buf *out, enum config_syntax syntax, const cJSON *tree);

/* CONFIG_TOML or CONFIG_JSON, by the end of a file's name. */
enum config_syntax config_file_syntax(const char *name);
