#include "registry/yaml.h"

#include <yaml.h>

#include "base/bounds.h"

struct walk {
    yaml_document_t document;
    size_t bytes; /* an alias counts each time that it is used */
    bool keeps_merge_keys;
    size_t *line;
    const char **problem;
};

static cJSON *refuse(struct walk *walk, const yaml_node_t *node, const char *problem)
{
    *walk->line = node->start_mark.line + 1;
    *walk->problem = problem;
    return NULL;
}

static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    struct slice text = slice_of(text_of(node));

    return text_of(node) && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!text.len || slice_equal(text, S("~")) || slice_equal_nocase(text, S("null")));
}

/* NOLINTBEGIN(misc-no-recursion): POLICY_NESTING_MAX bounds it. */
static cJSON *tree_of(struct walk *walk, const yaml_node_t *node, unsigned depth);

/* `key` is NULL for an item of a list. */
static bool add_child(struct walk *walk, cJSON *parent, const yaml_node_t *key, int id,
                      unsigned depth)
{
    const yaml_node_t *node = yaml_document_get_node(&walk->document, id);

    if (key && (!text_of(key) || (!walk->keeps_merge_keys && strcmp(text_of(key), "<<") == 0)))
        return refuse(walk, key, "merge keys, and keys that are not text, are not supported");
    walk->bytes += sizeof(cJSON) + (key ? key->data.scalar.length : 0);
    if (is_null(node))
        return true;

    cJSON *child = tree_of(walk, node, depth + 1);

    if (child && key)
        json_set(parent, text_of(key), child);
    else if (child)
        cJSON_AddItemToArray(parent, child);
    return child != NULL;
}

static cJSON *tree_of(struct walk *walk, const yaml_node_t *node, unsigned depth)
{
    walk->bytes += slice_of(text_of(node)).len;
    if (depth > POLICY_NESTING_MAX || walk->bytes > SETTINGS_BYTES_MAX)
        return refuse(walk, node, "it nests too deeply, or has too many values");
    if (text_of(node))
        return mem_must(cJSON_CreateString(text_of(node)));

    bool is_list = node->type == YAML_SEQUENCE_NODE, done = true;
    cJSON *parent = mem_must(is_list ? cJSON_CreateArray() : cJSON_CreateObject());

    if (is_list)
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             done && item < node->data.sequence.items.top; item++)
            done = add_child(walk, parent, NULL, *item, depth);
    else
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             done && pair < node->data.mapping.pairs.top; pair++)
            done = add_child(walk, parent, yaml_document_get_node(&walk->document, pair->key),
                             pair->value, depth);
    if (done)
        return parent;
    cJSON_Delete(parent);
    return NULL;
}

/* NOLINTEND(misc-no-recursion) */

static cJSON *parse(struct slice text, bool keeps_merge_keys, size_t *line, const char **problem)
{
    CLEANUP(yaml_parser_delete) yaml_parser_t parser;
    struct walk walk = {.keeps_merge_keys = keeps_merge_keys, .line = line, .problem = problem};

    if (!yaml_parser_initialize(&parser))
        mem_fail();
    yaml_parser_set_input_string(&parser, (const unsigned char *)(text.len ? text.ptr : ""),
                                 text.len);
    if (!yaml_parser_load(&parser, &walk.document)) {
        if (!parser.problem)
            mem_fail();
        *problem = parser.problem;
        *line = parser.error == YAML_READER_ERROR ? 1 : parser.problem_mark.line + 1;
        for (size_t i = 0; i < parser.problem_offset && i < text.len; i++) /* only the reader's */
            *line += text.ptr[i] == '\n';
        return NULL;
    }

    const yaml_node_t *root = yaml_document_get_root_node(&walk.document);
    cJSON *tree;

    if (!root || is_null(root))
        tree = json_new_object();
    else if (root->type == YAML_MAPPING_NODE)
        tree = tree_of(&walk, root, 0);
    else
        tree = refuse(&walk, root, "expected lines of the form 'key: value'");
    yaml_document_delete(&walk.document);
    return tree;
}

cJSON *yaml_parse_mapping(struct slice text, size_t *line, const char **problem)
{
    return parse(text, false, line, problem);
}

cJSON *yaml_parse_with_merge_keys(struct slice text, size_t *line, const char **problem)
{
    return parse(text, true, line, problem);
}

/* NOLINTNEXTLINE(misc-no-recursion): POLICY_NESTING_MAX bounds it. */
const cJSON *yaml_find_merged(const cJSON *mapping, const char *key)
{
    const cJSON *found = cJSON_GetObjectItemCaseSensitive(mapping, key);
    const cJSON *merged = cJSON_GetObjectItemCaseSensitive(mapping, "<<");

    if (!found && cJSON_IsObject(merged))
        return yaml_find_merged(merged, key);
    for (const cJSON *each = merged ? merged->child : NULL; each && !found; each = each->next)
        found = yaml_find_merged(each, key);
    return found;
}
