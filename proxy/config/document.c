/* libyaml by itself accepts duplicate keys, further documents and any depth, so the tree is built
 * from its events. An alias is charged as if it were written out, which defuses alias bombs. */
#include "config/document.h"

#include <yaml.h>

#include "base/ascii.h"
#include "base/bounds.h"
#include "config/policy_text.h"

struct parser {
    yaml_parser_t yaml;
    yaml_event_t event; /* the current one */
    struct slice text;
    const char *file;
    struct document *document;
    struct hash_table anchors;
    struct document_size *spent;
    struct error *error;
};

static const char quote_stars[] = "a value that starts with '*' needs quotes, as in "
                                  "\"*.example.com\" or \"* /path\"";

static struct source_location place_of(const struct parser *parser, yaml_mark_t mark)
{
    return (struct source_location){parser->file, (unsigned)mark.line + 1,
                                    (unsigned)mark.column + 1};
}

static struct slice line_of(const struct parser *parser, yaml_mark_t mark)
{
    struct slice rest = parser->text, line = {0};

    for (size_t number = 0; number <= mark.line; number++)
        slice_split(&rest, '\n', &line);
    return line;
}

static const char *paste_fault(struct slice line)
{
    line = slice_trim(line);
    line.len = slice_find(line, '#');
    if (slice_starts(line, S("```")))
        return "this is a Markdown fence; remove it";
    if (slice_starts(line, S("// ")) || slice_starts(line, S("/* ")))
        return "a comment starts with '#'";
    if (slice_contains(line, S("\xc2\xa0")))
        return "this line has no-break spaces; use plain ones";
    return NULL;
}

/* What pasting from a web page or from code leaves behind may trip libyaml only lines later. */
static bool explain_paste(struct parser *parser, struct source_location problem)
{
    struct slice rest = parser->text, line;

    for (unsigned number = 1; number <= problem.line; number++) {
        slice_split(&rest, '\n', &line);
        if (paste_fault(line)) {
            source_location_error((struct source_location){parser->file, number, 1}, parser->error,
                                  "%s", paste_fault(line));
            return true;
        }
    }
    return false;
}

static bool explain_syntax(struct parser *parser)
{
    const yaml_parser_t *yaml = &parser->yaml;
    struct source_location place = place_of(parser, yaml->problem_mark);
    struct slice line = line_of(parser, yaml->problem_mark);
    const char *problem = yaml->problem ? yaml->problem : "cannot parse this";

    if (yaml->error == YAML_MEMORY_ERROR || yaml->error == YAML_NO_ERROR) /* some go unnamed */
        mem_fail();
    if (slice_contains(slice_of(yaml->context), S("alias")))
        return source_location_error(place_of(parser, yaml->context_mark), parser->error, "%s",
                                     quote_stars);
    if (yaml->problem_mark.column < line.len && line.ptr[yaml->problem_mark.column] == '\t')
        return source_location_error(place, parser->error,
                                     "YAML does not allow a tab here; use spaces");
    if (explain_paste(parser, place))
        return false;
    if (slice_contains(slice_of(yaml->context), S("flow")) && slice_contains(line, S("${")))
        return source_location_error(
            place, parser->error,
            "bad YAML: %s; inside [ ] or { }, put quotes around a value with ${...}", problem);
    if (yaml->context)
        return source_location_error(place, parser->error, "bad YAML: %s (%s from line %zu)",
                                     problem, yaml->context, yaml->context_mark.line + 1);
    return source_location_error(place, parser->error,
                                 "bad YAML: %s; check the indentation and quotes", problem);
}

static bool next_event(struct parser *parser)
{
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->yaml, &parser->event) || explain_syntax(parser);
}

bool document_charge(struct document_size *spent, const struct node *node,
                     struct document_size size, struct error *error)
{
    spent->values += size.values;
    spent->bytes += size.bytes;
    if (spent->values > POLICY_VALUES_MAX)
        return source_location_error(node->place, error,
                                     "the policy has more than the limit of %d values",
                                     POLICY_VALUES_MAX);
    if (spent->bytes > POLICY_BYTES_MAX)
        return source_location_error(node->place, error,
                                     "the policy is larger than the limit of %zu MiB",
                                     POLICY_BYTES_MAX / MIB);
    return true;
}

static bool charge(struct parser *parser, const struct node *node, struct document_size size)
{
    return document_charge(parser->spent, node, size, parser->error);
}

static bool read_text(struct parser *parser, struct node *node)
{
    struct slice text = {(const char *)parser->event.data.scalar.value,
                         parser->event.data.scalar.length};

    while (slice_ends(text, S("\n")))
        text.len--;
    text = slice_trim(text);
    if (parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (text.len == 0 || slice_equal(text, S("~")) || slice_equal_nocase(text, S("null"))))
        return true;
    for (size_t i = 0; i < text.len; i++)
        if (ascii_is_control(text.ptr[i]) && text.ptr[i] != '\t')
            return source_location_error(node->place, parser->error,
                                         "a value cannot hold a line break or a control character");
    node->kind = NODE_TEXT;
    node->text = slice_dup(text);
    return charge(parser, node, (struct document_size){.bytes = text.len});
}

static bool read_alias(struct parser *parser, struct node *node)
{
    const char *name = (const char *)parser->event.data.alias.anchor;
    struct hash_table_entry *entry = hash_table_find(&parser->anchors, slice_of(name));

    if (!entry)
        return source_location_error(node->place, parser->error,
                                     "there is no anchor &%.64s above; %s", name, quote_stars);

    const struct node *original = CONTAINER_OF(entry, struct node, as_anchor);

    node->is_alias = true;
    node->kind = original->kind;
    node->text = original->text;
    node->children = original->children;
    return charge(parser, node, original->size);
}

static void set_anchor(struct parser *parser, struct node *node)
{
    struct hash_table_entry *earlier = hash_table_find(&parser->anchors, slice_of(node->anchor));

    if (earlier)
        hash_table_remove(&parser->anchors, earlier);
    hash_table_add(&parser->anchors, &node->as_anchor, slice_of(node->anchor));
}

static bool add_key(struct parser *parser, struct hash_table *keys, struct node *key)
{
    if (key->kind != NODE_TEXT)
        return source_location_error(
            key->place, parser->error,
            "a key must be text; a value that starts with '{' needs quotes");
    if (strcmp(key->text, "<<") == 0)
        return source_location_error(
            key->place, parser->error,
            "merge keys (<<) are not supported; use an alias for each value");

    struct hash_table_entry *earlier = hash_table_find(keys, slice_of(key->text));

    if (earlier)
        return source_location_error(key->place, parser->error,
                                     "duplicate key '%.64s', first on line %u", key->text,
                                     CONTAINER_OF(earlier, struct node, as_key)->place.line);
    hash_table_add(keys, &key->as_key, slice_of(key->text));
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): POLICY_NESTING_MAX bounds it. */
static struct node *read_node(struct parser *parser, unsigned depth);

static bool read_children(struct parser *parser, struct node *node, unsigned depth)
{
    CLEANUP(hash_table_free) struct hash_table keys = {0};

    if (depth == POLICY_NESTING_MAX)
        return source_location_error(node->place, parser->error,
                                     "lists and mappings nest deeper than the limit of %d",
                                     POLICY_NESTING_MAX);
    while (next_event(parser)) {
        if (parser->event.type == YAML_SEQUENCE_END_EVENT ||
            parser->event.type == YAML_MAPPING_END_EVENT)
            return true;

        struct node *child = read_node(parser, depth + 1);

        if (!child)
            return false;
        VEC_PUSH(node->children, child);
        if (node->kind == NODE_MAP) {
            if (!add_key(parser, &keys, child) || !next_event(parser))
                return false;
            child->value = read_node(parser, depth + 1);
            if (!child->value)
                return false;
        }
    }
    return false;
}

static bool read_properties(struct parser *parser, struct node *node, const yaml_char_t *anchor,
                            const yaml_char_t *tag)
{
    if (anchor)
        node->anchor = mem_strdup((const char *)anchor);
    return !tag ||
           source_location_error(node->place, parser->error,
                                 "YAML tags are not supported; a value that starts with '!' needs "
                                 "quotes, and an exception goes under 'deny'");
}

static bool read_content(struct parser *parser, struct node *node, unsigned depth)
{
    const yaml_event_t *event = &parser->event;

    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return read_alias(parser, node);
    case YAML_SEQUENCE_START_EVENT:
        node->kind = NODE_LIST;
        return read_properties(parser, node, event->data.sequence_start.anchor,
                               event->data.sequence_start.tag) &&
               read_children(parser, node, depth);
    case YAML_MAPPING_START_EVENT:
        node->kind = NODE_MAP;
        return read_properties(parser, node, event->data.mapping_start.anchor,
                               event->data.mapping_start.tag) &&
               read_children(parser, node, depth);
    default:
        return read_properties(parser, node, event->data.scalar.anchor, event->data.scalar.tag) &&
               read_text(parser, node);
    }
}

/* The value that starts with the current event. */
static struct node *read_node(struct parser *parser, unsigned depth)
{
    struct document_size before = *parser->spent;
    struct node *node = NEW(struct node);

    VEC_PUSH(parser->document->nodes, node);
    node->place = place_of(parser, parser->event.start_mark);
    if (!charge(parser, node, (struct document_size){.values = 1}) ||
        !read_content(parser, node, depth))
        return NULL;
    node->end = place_of(parser, parser->event.end_mark);
    node->size.values = parser->spent->values - before.values;
    node->size.bytes = parser->spent->bytes - before.bytes;
    if (node->anchor)
        set_anchor(parser, node);
    return node;
}
/* NOLINTEND(misc-no-recursion) */

/* Documents with nothing in them, as a stray `---` makes, do no harm. */
static bool read_stream(struct parser *parser)
{
    while (next_event(parser)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        struct source_location start = place_of(parser, parser->event.start_mark);
        const struct node *root = next_event(parser) ? read_node(parser, 0) : NULL;

        if (!root)
            return false;
        if (root->kind == NODE_NULL)
            continue;
        if (parser->document->root)
            return source_location_error(
                start, parser->error,
                "a second document starts here; remove the '---', or move what "
                "follows to a file of its own and include that");
        parser->document->root = root;
    }
    return false;
}

bool document_parse(struct document *document, struct slice bytes, const char *file,
                    struct document_size *spent, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    struct parser parser = {.file = file, .document = document, .spent = spent, .error = error};

    *document = (struct document){0};
    if (!policy_text_prepare(bytes, file, &text, error))
        return false;
    if (!yaml_parser_initialize(&parser.yaml))
        return error_set(error, "out of memory");
    parser.text = buf_slice(&text);
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)parser.text.ptr,
                                 parser.text.len);

    bool done = read_stream(&parser);

    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    hash_table_free(&parser.anchors);
    return done;
}

void document_free(struct document *document)
{
    FOR_EACH (node, document->nodes) {
        if (!(*node)->is_alias) {
            free((*node)->text);
            free((*node)->children.items);
        }
        free((*node)->anchor);
        free(*node);
    }
    free(document->nodes.items);
}
