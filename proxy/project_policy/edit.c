/* The text is changed at one place, which the parser's positions give. The result is then parsed
 * too, and must say just what the original did, and the rule. */
#include "project_policy/edit.h"

#include <limits.h>

#include "base/ascii.h"
#include "base/escape.h"
#include "config/schema.h"
#include "redact/cursor.h"
#include "redact/utf16.h"

#define UTF8_MARK S("\xef\xbb\xbf")

/* `text[from..to)` becomes `replacement`. */
struct edit {
    struct slice text, line_end;
    size_t from, to;
    struct buf replacement;
};

static void edit_free(struct edit *edit)
{
    buf_free(&edit->replacement);
}

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

/* Take a line with its end, and return just that end. */
static struct slice take_line(struct slice *rest)
{
    while (rest->len && !ends_line(rest->ptr[0]))
        slice_take(rest, 1);
    return slice_take(rest, slice_starts(*rest, S("\r\n")) ? 2 : 1);
}

static size_t offset_of(const struct edit *edit, unsigned line, unsigned column)
{
    struct slice rest = edit->text;

    while (--line && rest.len)
        take_line(&rest);
    slice_skip(&rest, UTF8_MARK);
    while (--column && rest.len)
        utf8_take(&rest);
    return edit->text.len - rest.len;
}

static size_t offset_at(const struct edit *edit, struct source_location place)
{
    return offset_of(edit, place.line, place.column);
}

/* Whether a list or a mapping is written in brackets or braces. */
static bool is_flow(const struct edit *edit, const struct node *node)
{
    size_t start = offset_at(edit, node->place);

    return start < edit->text.len && strchr("[{", edit->text.ptr[start]);
}

static unsigned indent_of(const struct edit *edit, unsigned line)
{
    struct slice rest = edit->text;

    slice_take(&rest, offset_of(edit, line, 1));
    return (unsigned)slice_take_while(&rest, " ").len;
}

static void insert_at(struct edit *edit, size_t offset)
{
    edit->from = edit->to = offset;
}

/* Start a line of its own, at `place` if that starts a line, and else after the line it is in. */
static void insert_lines_at(struct edit *edit, struct source_location place)
{
    insert_at(edit, offset_of(edit, place.line + (place.column > 1), 1));

    struct slice before = {edit->text.ptr, edit->from};

    slice_skip(&before, UTF8_MARK);
    if (before.len && !ends_line(before.ptr[before.len - 1]))
        buf_add(&edit->replacement, edit->line_end);
}

static bool can_be_plain(struct slice rule)
{
    for (size_t i = 0; i < rule.len; i++)
        if (!ascii_is_alnum(rule.ptr[i]) && !strchr(" ./*_:,%@-", rule.ptr[i]))
            return false;
    return ascii_is_alpha(rule.ptr[0]) && slice_contains(rule, S(".")) &&
           !slice_contains(rule, S(": ")) && !slice_ends(rule, S(":"));
}

static void add_item_line(struct edit *edit, unsigned indent, struct slice rule)
{
    buf_format(&edit->replacement, "%*s- ", (int)indent, "");
    (can_be_plain(rule) ? buf_add : escape_json)(&edit->replacement, rule);
    buf_add(&edit->replacement, edit->line_end);
}

static void add_quoted(struct edit *edit, const char *before, struct slice rule, const char *after)
{
    buf_add(&edit->replacement, slice_of(before));
    escape_json(&edit->replacement, rule);
    buf_add(&edit->replacement, slice_of(after));
}

static void add_key(struct edit *edit, const struct node *root, struct slice rule)
{
    if (root && is_flow(edit, root)) {
        insert_at(edit, offset_at(edit, root->place) + 1);
        add_quoted(edit, "\"allow\": [", rule, root->children.count ? "], " : "]");
        return;
    }

    unsigned indent = root ? root->children.items[0]->place.column - 1 : 0;

    /* A mapping ends where the next token starts, which is a document's marker or the text's end.
     */
    insert_lines_at(edit, root ? root->end : (struct source_location){.line = UINT_MAX});
    buf_format(&edit->replacement, "%*sallow:%.*s", (int)indent, "", SLICE_ARG(edit->line_end));
    add_item_line(edit, indent + 2, rule);
}

static void add_to_list(struct edit *edit, const struct node *list, struct slice rule)
{
    size_t count = list->children.count;
    const struct node *last = count ? list->children.items[count - 1] : NULL;

    if (last && !is_flow(edit, list)) {
        insert_lines_at(edit, last->end);
        add_item_line(edit, indent_of(edit, last->place.line), rule);
    } else {
        insert_at(edit, last ? offset_at(edit, last->end) : offset_at(edit, list->place) + 1);
        add_quoted(edit, last ? ", " : "", rule, "");
    }
}

/* `value` is one text, or nothing. */
static void make_list(struct edit *edit, const struct node *root, const struct node *value,
                      struct slice rule)
{
    edit->from = offset_at(edit, value->place);
    edit->to = offset_at(edit, value->end);
    if (value->kind == NODE_TEXT) {
        add_quoted(edit, "[", slice_of(value->text), ", ");
        add_quoted(edit, "", rule, "]");
    } else if (edit->from != edit->to || is_flow(edit, root)) {
        add_quoted(edit, edit->from == edit->to ? " [" : "[", rule, "]");
    } else {
        insert_lines_at(edit, value->end);
        add_item_line(edit, root->children.items[0]->place.column + 1, rule);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the limits on a policy's size bound it. */
static void spell(struct buf *out, const struct node *node)
{
    buf_format(out, "%d:%zu:%s\n", (int)node->kind, node->children.count,
               node->text ? node->text : "");
    FOR_EACH (child, node->children) {
        spell(out, *child);
        if (node->kind == NODE_MAP)
            spell(out, (*child)->value);
    }
}

/* What a policy says: its rules, and all else in a form that can be compared. */
struct meaning {
    struct document document;
    struct strings rules;
    struct buf others;
};

static void meaning_free(struct meaning *meaning)
{
    document_free(&meaning->document);
    strings_free(&meaning->rules);
    buf_free(&meaning->others);
}

static bool list_rules(const struct node *value, struct strings *rules)
{
    if (value->kind == NODE_TEXT)
        strings_add(rules, value->text);
    FOR_EACH (item, value->children) {
        if ((*item)->kind != NODE_TEXT)
            return false;
        strings_add(rules, (*item)->text);
    }
    return value->kind != NODE_MAP;
}

static bool read_meaning(struct meaning *meaning, struct slice bytes, const char *file,
                         struct error *error)
{
    if (!document_parse(&meaning->document, bytes, file, &(struct document_size){0}, error))
        return false;

    const struct node *root = meaning->document.root;

    if (!root || root->kind != NODE_MAP)
        return !root || source_location_error(root->place, error, "a policy must be a mapping");
    FOR_EACH (key, root->children) {
        if (strcmp((*key)->text, "allow") != 0) {
            spell(&meaning->others, *key);
            spell(&meaning->others, (*key)->value);
        } else if (!list_rules((*key)->value, &meaning->rules)) {
            return source_location_error((*key)->place, error, "'allow' must be a list of texts");
        }
    }
    return true;
}

static void rewrite(struct buf *out, struct slice text, const struct node *root, struct slice rule)
{
    struct slice rest = text, line_end = take_line(&rest);
    CLEANUP(edit_free) struct edit edit = {text, .line_end = line_end.len ? line_end : S("\n")};
    const struct node *value = root ? schema_find(root, "allow") : NULL;

    if (!value)
        add_key(&edit, root, rule);
    else if (value->kind == NODE_LIST)
        add_to_list(&edit, value, rule);
    else
        make_list(&edit, root, value, rule);
    buf_add(out, slice_take(&text, edit.from));
    buf_add(out, buf_slice(&edit.replacement));
    slice_take(&text, edit.to - edit.from);
    buf_add(out, text);
}

bool policy_edit_add_allow(struct buf *out, struct slice bytes, const char *file, struct slice rule,
                           struct error *error)
{
    CLEANUP(meaning_free) struct meaning before = {0}, after = {0};
    AUTO_BUF struct buf decoded = {0}, edited = {0};
    AUTO_FREE char *wanted = slice_dup(rule = slice_trim(rule));
    bool is_utf16 = utf16_decode(&decoded, bytes);

    for (size_t i = 0; i <= rule.len; i++)
        if (i < rule.len ? ascii_is_control(rule.ptr[i]) : !rule.len)
            return error_set(error, "a rule is one line of text, with no control character");
    if (!read_meaning(&before, bytes, file, error))
        return false;
    if (strings_contain(&before.rules, wanted)) {
        buf_add(out, bytes);
        return true;
    }
    rewrite(&edited, is_utf16 ? buf_slice(&decoded) : bytes, before.document.root, rule);
    strings_add(&before.rules, wanted);
    if (!read_meaning(&after, buf_slice(&edited), file, error) ||
        !strings_equal(&before.rules, &after.rules) ||
        !slice_equal(buf_slice(&before.others), buf_slice(&after.others)))
        return error_set(error,
                         "the rule cannot be added to %s as that is laid out; put it under 'allow' "
                         "yourself, and run 'keymoat trust'",
                         file);
    if (is_utf16)
        utf16_encode(out, buf_slice(&edited), bytes);
    else
        buf_add(out, buf_slice(&edited));
    return true;
}
