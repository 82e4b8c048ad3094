/* A tool's settings in TOML or YAML, as one tree. It is merged from the user's files and variables,
 * has its URLs rewritten, and becomes the tool's file in the private home. */
#pragma once

#include "registry/scan.h"
#include "json/cjson.h"

enum settings_format {
    SETTINGS_TOML,
    SETTINGS_YAML,
};

/* Zeroed, it is empty. */
struct settings_tree {
    cJSON *root;            /* or NULL */
    struct strings origins; /* the `valueint` of a string is its index here, plus one */
};

/* These loop over nothing if `parent` is NULL or of the other kind. */
#define FOR_EACH_MEMBER(member, parent)                                                       \
    for (cJSON *member = (parent) && cJSON_IsObject(parent) ? (parent)->child : NULL; member; \
         member = member->next)
#define FOR_EACH_ITEM(item, parent)                                                      \
    for (cJSON *item = (parent) && cJSON_IsArray(parent) ? (parent)->child : NULL; item; \
         item = item->next)

void settings_tree_free(struct settings_tree *tree);

/* Add a file, named as for tool_config_add_file(). What is in the tree already outranks it, and the
 * items of its lists come after those that are there. */
MUST_USE bool settings_tree_add_file(struct settings_tree *tree, struct registry_scan *scan,
                                     const char *folder, const char *name,
                                     enum settings_format format);

/* Add a variable as `key`, in the same way. With `separators`, its value is a list. */
void settings_tree_add_variable(struct settings_tree *tree, const char *variable, const char *key,
                                const char *separators);

/* The file or the variable from which a string came; or NULL. */
const char *settings_tree_origin(const struct settings_tree *tree, const cJSON *string);

/* Remove the members that `names`, with commas between them, does not list. */
void settings_tree_keep(cJSON *table, const char *names);

/* The table `name` of `parent`, which is made if there is none. */
cJSON *settings_tree_table(cJSON *parent, const char *name);

/* Add the registry that `string` names, and rewrite that for the tool inside. NULL if it is no URL.
 */
MUST_USE struct registry *settings_tree_rewrite(const struct settings_tree *tree,
                                                struct registry_scan *scan, cJSON *string);

void settings_tree_set_placeholder(cJSON *table, const char *name, const char *before,
                                   const struct registry *registry);

void settings_tree_add_home_file(const cJSON *root, struct registry_scan *scan, const char *path,
                                 enum settings_format format);
