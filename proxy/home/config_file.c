#include "home/config_file.h"

#include "base/ascii.h"
#include "redact/settings_masked.h"
#include "redact/utf16.h"
#include "registry/settings_tree.h"
#include "registry/toml.h"
#include "registry/yaml.h"
#include "json/reader.h"

static size_t line_at(struct slice text, size_t offset)
{
    size_t line = 1;

    for (size_t i = 0; i < offset && i < text.len; i++)
        line += text.ptr[i] == '\n';
    return line;
}

static bool skip_comment(struct slice *rest)
{
    if (slice_starts(*rest, S("//"))) {
        slice_take_until(rest, "\r\n");
        return true;
    }
    if (!slice_skip(rest, S("/*")))
        return false;
    while (rest->len && !slice_skip(rest, S("*/")))
        slice_take(rest, 1);
    return true;
}

static void skip_string(struct slice *rest)
{
    for (slice_take(rest, 1); rest->len && !slice_skip(rest, S("\""));)
        slice_take(rest, rest->ptr[0] == '\\' ? 2 : 1);
}

/* Comments and trailing commas become blanks, so that every line keeps its number. */
static void blank_extras(char *text)
{
    char *comma = NULL;

    for (struct slice rest = slice_of(text); rest.len;) {
        char *at = text + (rest.ptr - text);

        if (skip_comment(&rest)) {
            for (; at < rest.ptr; at++)
                *at = *at == '\n' ? '\n' : ' ';
            continue;
        }
        if (comma && byte_is_in("]}", *at))
            *comma = ' ';
        if (!byte_is_in(" \t\r\n", *at))
            comma = *at == ',' ? at : NULL;
        if (*at == '"')
            skip_string(&rest);
        else
            slice_take(&rest, 1);
    }
}

static cJSON *parse_json(struct slice text, size_t *line)
{
    CLEANUP(buf_wipe) struct buf copy = {0};
    char *plain = buf_reserve(&copy, text.len + 1);
    const char *end = plain;

    buf_add(&copy, text);
    buf_add_byte(&copy, '\0');
    blank_extras(plain);
    if (!plain[strspn(plain, " \t\r\n")])
        return json_new_object();

    cJSON *tree = cJSON_ParseWithOpts(plain, &end, true);

    if (cJSON_IsObject(tree))
        return tree;
    *line = line_at(text, tree ? 0 : (size_t)(end - plain));
    cJSON_Delete(tree);
    return NULL;
}

/* One spelling for all that the tools take for the same key. */
static char *key_of(struct slice line, enum config_syntax syntax)
{
    bool is_quoted = byte_is_in("\"'", line.ptr[0]);

    slice_take(&line, is_quoted);

    char *key = slice_dup(slice_take_until(&line, is_quoted                 ? "\"'"
                                                  : syntax == CONFIG_INI    ? "=[ \t"
                                                  : syntax == CONFIG_YARNRC ? " \t"
                                                                            : ": \t"));

    for (char *c = key; *c; c++)
        *c = (char)(*c == '_' ? '-' : ascii_lower(*c));
    return key;
}

static void add_line(cJSON *table, const char *key, struct slice line)
{
    const char *before = json_text(table, key);
    AUTO_FREE char *lines = mem_format("%s%.*s\n", before ? before : "", SLICE_ARG(line));

    json_set_text(table, key, lines);
}

static cJSON *parse_lines(enum config_syntax syntax, struct slice text)
{
    cJSON *root = json_new_object(), *table = root;
    AUTO_FREE char *key = NULL;

    for (struct slice line; tool_config_take_word(&text, "\r\n", &line);) {
        struct slice bare = slice_trim(line);
        bool continues = key && (ascii_is_blank(line.ptr[0]) ||
                                 (syntax == CONFIG_YAML && byte_is_in("-]}", line.ptr[0])));

        if (!bare.len || byte_is_in("#;", line.ptr[0]) || slice_starts(line, S("---")))
            continue;
        if (syntax == CONFIG_INI && line.ptr[0] == '[') {
            AUTO_FREE char *heading = slice_dup(bare);

            table = settings_tree_table(root, heading);
            free(STEAL(key));
            continue;
        }
        if (!continues) {
            free(key);
            key = key_of(bare, syntax);
        }
        add_line(table, key, line);
    }
    return root;
}

static bool is_yaml(struct slice text, size_t *line)
{
    const char *problem;
    cJSON *tree = yaml_parse_mapping(text, line, &problem);
    bool is_sound = tree != NULL;

    cJSON_Delete(tree);
    return is_sound;
}

cJSON *config_file_parse(enum config_syntax syntax, struct slice text, size_t *line)
{
    CLEANUP(buf_wipe) struct buf decoded = {0};

    if (utf16_decode(&decoded, text))
        text = buf_slice(&decoded);
    slice_skip(&text, S(UTF8_BOM));
    if (slice_find(text, '\0') < text.len) {
        *line = line_at(text, slice_find(text, '\0'));
        return NULL;
    }
    if (syntax == CONFIG_JSON)
        return parse_json(text, line);
    if (syntax == CONFIG_TOML)
        return toml_parse(text, line);
    return syntax != CONFIG_YAML || is_yaml(text, line) ? parse_lines(syntax, text) : NULL;
}

static void print_toml_key(struct buf *out, char *key)
{
    size_t len = 0;

    while (ascii_is_alnum(key[len]) || byte_is_in("_-", key[len]))
        len++;
    if (len && !key[len])
        buf_add(out, slice_of(key));
    else
        toml_write_value(out, &(cJSON){.type = cJSON_String, .valuestring = key}, "");
}

/* NOLINTBEGIN(misc-no-recursion): the parsers bound the depth. */

/* With headings, since programs that edit their settings in place expect those. */
static void print_toml(struct buf *out, const cJSON *table, const char *path)
{
    FOR_EACH_MEMBER (member, table) {
        if (cJSON_IsObject(member))
            continue;
        print_toml_key(out, member->string);
        buf_add(out, S(" = "));
        toml_write_value(out, member, " = ");
        buf_add_byte(out, '\n');
    }
    FOR_EACH_MEMBER (member, table) {
        AUTO_BUF struct buf heading = {0};

        if (!cJSON_IsObject(member))
            continue;
        buf_format(&heading, "%s%s", path, *path ? "." : "");
        print_toml_key(&heading, member->string);
        buf_format(out, "\n[%s]\n", buf_string(&heading));
        print_toml(out, member, buf_string(&heading));
    }
}

static void print_lines(struct buf *out, const cJSON *table)
{
    FOR_EACH_MEMBER (member, table)
        buf_add(out, slice_of(cJSON_GetStringValue(member)));
    FOR_EACH_MEMBER (member, table) {
        if (cJSON_IsObject(member)) {
            buf_format(out, "%s\n", member->string);
            print_lines(out, member);
        }
    }
}

/* NOLINTEND(misc-no-recursion) */

void config_file_print(struct buf *out, enum config_syntax syntax, const cJSON *tree)
{
    AUTO_FREE char *json = syntax == CONFIG_JSON ? mem_must(cJSON_Print(tree)) : NULL;

    if (json)
        buf_format(out, "%s\n", json);
    else if (syntax == CONFIG_TOML)
        print_toml(out, tree, "");
    else
        print_lines(out, tree);
}

enum config_syntax config_file_syntax(const char *name)
{
    return slice_ends(slice_of(name), S(".toml")) ? CONFIG_TOML : CONFIG_JSON;
}
