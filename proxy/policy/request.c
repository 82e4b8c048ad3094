#include "policy/request.h"

#include "base/ascii.h"

/* Fields and query keys by which web frameworks let a request claim another method. */
static const struct slice method_overrides[] = {
    S_INIT("x-http-method-override"),
    S_INIT("x-http-method"),
    S_INIT("x-method-override"),
    S_INIT("-method"),
    S_INIT("$httpmethod"), /* Google's APIs */
};

/* Fields by which web frameworks let a request claim another path. */
static const struct slice path_overrides[] = {
    S_INIT("x-original-url"),
    S_INIT("x-rewrite-url"),
};

bool method_parse(struct slice text, struct method *method)
{
    if (text.len == 0 || text.len > HTTP_METHOD_MAX || !ascii_is_alpha(text.ptr[0]))
        return false;
    for (size_t i = 0; i < text.len; i++) {
        if (!ascii_is_alnum(text.ptr[i]) && text.ptr[i] != '-' && text.ptr[i] != '_')
            return false;
        method->name[i] = ascii_upper(text.ptr[i]);
    }
    method->name[text.len] = '\0';
    return true;
}

bool method_is_known(const char *name)
{
    return http_list_contains(
        S("GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS,QUERY,TRACE,CONNECT,ACL,BIND,CHECKIN,CHECKOUT,"
          "COPY,LABEL,LINK,LIST,LOCK,MERGE,MKACTIVITY,MKCALENDAR,MKCOL,MOVE,PROPFIND,PROPPATCH,"
          "PURGE,REBIND,REPORT,SEARCH,UNBIND,UNLINK,UNLOCK,UPDATE"),
        slice_of(name));
}

const char *method_ban(const char *name)
{
    if (strcmp(name, "TRACE") == 0 || strcmp(name, "TRACK") == 0)
        return "TRACE and TRACK are always refused: they would echo credentials";
    if (strcmp(name, "CONNECT") == 0)
        return "CONNECT is always refused: it would open a tunnel that no rule can see into";
    return NULL;
}

/* CGI and PHP turn '-', '.', ' ' and '[' in a name into '_', so all five must compare equal. */
static char fold_name_byte(char c)
{
    return (char)(c == '_' || c == '.' || c == ' ' || c == '[' ? '-' : ascii_lower(c));
}

static bool is_among(struct slice name, const struct slice *names, size_t count)
{
    for (size_t each = 0; each < count; each++) {
        size_t same = 0;

        if (names[each].len != name.len)
            continue;
        while (same < name.len && fold_name_byte(name.ptr[same]) == names[each].ptr[same])
            same++;
        if (same == name.len)
            return true;
    }
    return false;
}

static bool add_method(struct request_view *view, struct slice text)
{
    struct method method;

    if (!method_parse(text, &method))
        return false;
    for (size_t i = 0; i < view->method_count; i++)
        if (strcmp(view->methods[i].name, method.name) == 0)
            return true;
    if (view->method_count == COUNT_OF(view->methods))
        return false;
    view->methods[view->method_count++] = method;
    return true;
}

static bool add_overrides(struct request_view *view, struct slice list)
{
    for (struct slice item; list.len;) {
        slice_split(&list, ',', &item);
        item = slice_trim(item);
        if (item.len && !add_method(view, item))
            return false;
    }
    return true;
}

struct slice query_word_decode(struct slice text, struct query_word *word)
{
    size_t len = 0;

    while (text.len && len < sizeof(word->bytes)) {
        int escaped = path_escape_value(text);
        char c = (char)(escaped >= 0 ? escaped : text.ptr[0] == '+' ? ' ' : text.ptr[0]);

        if (c == '\0')
            break;
        if (len || c != ' ')
            word->bytes[len++] = c;
        slice_take(&text, escaped >= 0 ? 3 : 1);
    }
    return (struct slice){word->bytes, len};
}

static bool is_bracket(int c)
{
    return c == '[' || c == ']';
}

/* `_method[]` is a list whose first item counts. */
static bool is_override_name(struct slice key)
{
    struct query_word word;
    size_t len = 1;

    key = query_word_decode(key, &word);
    while (len < key.len && !is_bracket(key.ptr[len]))
        len++;
    return is_among(slice_take(&key, len), method_overrides, COUNT_OF(method_overrides));
}

bool method_is_override_key(struct slice key)
{
    struct slice bare = key; /* Rack reads `[_method]` as `_method` */

    while (bare.len) {
        int escaped = path_escape_value(bare), c = escaped >= 0 ? escaped : bare.ptr[0];

        if (!is_bracket(c) && c != ' ' && c != '+')
            break;
        slice_take(&bare, escaped >= 0 ? 3 : 1);
    }
    return is_override_name(key) || (bare.len < key.len && is_override_name(bare));
}

static bool add_query_override(struct request_view *view, struct slice pair)
{
    struct query_word word;
    struct slice key;

    slice_split(&pair, '=', &key);
    if (!method_is_override_key(key))
        return true;

    struct slice value = query_word_decode(pair, &word);

    return value.len <= HTTP_METHOD_MAX && add_overrides(view, value);
}

static bool add_query_overrides(struct request_view *view, struct slice query)
{
    for (struct slice pairs, pair; query.len;) {
        slice_split(&query, '&', &pairs);
        while (pairs.len) {
            slice_split(&pairs, ';', &pair);
            if (!add_query_override(view, pair))
                return false;
        }
    }
    return true;
}

bool method_is_read(struct slice name)
{
    return slice_equal(name, S("GET")) || slice_equal(name, S("HEAD"));
}

bool request_implies_post(const struct http_head *head)
{
    return head->upgrade.len || (head->body != HTTP_BODY_NONE && !head->body_may_be_empty &&
                                 method_is_read(head->method) && http_has_stray_body(head));
}

static const char *read_methods(struct request_view *view, const struct http_head *head)
{
    static const char bad_override[] = "a method override is not a method, or is one too many";
    struct slice query = head->target, path;

    view->method_count = 0;
    if (!add_method(view, head->method) ||
        !slice_equal(head->method, slice_of(view->methods[0].name)))
        return "the method is not a word in upper case";
    FOR_EACH (field, head->fields) {
        if (is_among(field->name, path_overrides, COUNT_OF(path_overrides)))
            return "a header asks the server to use another path";
        if (is_among(field->name, method_overrides, COUNT_OF(method_overrides)) &&
            !add_overrides(view, field->value))
            return bad_override;
    }
    slice_split(&query, '?', &path);
    if (!add_query_overrides(view, query) || !add_overrides(view, head->form_methods) ||
        (request_implies_post(head) && !add_method(view, S("POST"))))
        return bad_override;
    return NULL;
}

void request_view_list_added(const struct request_view *view, struct added_methods *added)
{
    char *end = added->list;

    *end = '\0';
    for (size_t i = 1; i < view->method_count; i++)
        end = stpcpy(stpcpy(end, i > 1 ? "," : ""), view->methods[i].name);
}

struct objection request_view_init(struct request_view *view, const struct http_head *head)
{
    const char *fault = read_methods(view, head);

    view->session = NULL;
    if (fault)
        return (struct objection){REASON_BAD_REQUEST, fault};
    for (size_t i = 0; i < view->method_count; i++) {
        const char *ban = method_ban(view->methods[i].name);

        if (ban)
            return (struct objection){REASON_DENIED_BY_RULE, ban};
    }

    /* RFC 9112 section 3.2.4: the asterisk stands for an empty path. */
    bool whole_server =
        slice_equal(head->method, S("OPTIONS")) && slice_equal(head->target, S("*"));

    fault = path_parse(whole_server ? S("/") : http_target_path(head->target), &view->path);
    return (struct objection){fault ? REASON_BAD_REQUEST : REASON_NONE, fault};
}
