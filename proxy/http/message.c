#include "http/message.h"

#include "base/ascii.h"
#include "base/mem.h"
#include "base/word.h"

const struct http_field *http_fields_find(const struct http_fields *fields, struct slice name)
{
    FOR_EACH (field, *fields)
        if (slice_equal_nocase(field->name, name))
            return field;
    return NULL;
}

void http_fields_remove(struct http_fields *fields, struct slice name)
{
    size_t kept = 0;

    FOR_EACH (field, *fields)
        if (!slice_equal_nocase(field->name, name))
            fields->items[kept++] = *field;
    fields->count = kept;
}

bool http_list_contains(struct slice list, struct slice token)
{
    while (list.len) {
        struct slice item;

        slice_split(&list, ',', &item);
        if (slice_equal_nocase(slice_trim(item), token))
            return true;
    }
    return false;
}

bool http_is_token(struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];

        if (!ascii_is_alnum(c) && c != '-' && (c == '\0' || !strchr("!#$%&'*+.^_`|~", c)))
            return false;
    }
    return text.len > 0;
}

bool http_is_field_value(struct slice text)
{
    while (text.len >= sizeof(uint64_t) && !word_has_control(word_at(text.ptr)))
        slice_take(&text, sizeof(uint64_t));
    for (size_t i = 0; i < text.len; i++)
        if (ascii_is_control(text.ptr[i]) && text.ptr[i] != '\t')
            return false;
    return true;
}

bool http_is_target(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (ascii_is_control(text.ptr[i]) || text.ptr[i] == ' ' || text.ptr[i] == '#')
            return false;
    return text.len > 0;
}

bool http_is_idempotent(struct slice method)
{
    static const struct slice methods[] = {
        S_INIT("GET"), S_INIT("HEAD"), S_INIT("OPTIONS"), S_INIT("PUT"), S_INIT("DELETE"),
    };

    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (slice_equal(method, methods[i]))
            return true;
    return false;
}

bool http_has_stray_body(const struct http_head *request)
{
    bool has_body = request->body == HTTP_BODY_STREAMED ||
                    (request->body == HTTP_BODY_SIZED && request->length > 0);

    return has_body && http_is_idempotent(request->method) &&
           !slice_equal(request->method, S("PUT"));
}

bool http_expects_body(struct slice method)
{
    return slice_equal(method, S("POST")) || slice_equal(method, S("PUT")) ||
           slice_equal(method, S("PATCH"));
}

bool http_is_transport_field(struct slice name)
{
    static const struct slice names[] = {
        S_INIT("connection"),       S_INIT("content-length"),    S_INIT("host"),
        S_INIT("http2-settings"),   S_INIT("keep-alive"),        S_INIT("proxy-authorization"),
        S_INIT("proxy-connection"), S_INIT("transfer-encoding"), S_INIT("upgrade"),
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_equal_nocase(name, names[i]))
            return true;
    return false;
}

struct slice http_status_phrase(unsigned status)
{
    static const struct {
        unsigned status;
        const char *phrase;
    } phrases[] = {
        {100, "Continue"},
        {103, "Early Hints"},
        {200, "OK"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {206, "Partial Content"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {303, "See Other"},
        {304, "Not Modified"},
        {307, "Temporary Redirect"},
        {308, "Permanent Redirect"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {409, "Conflict"},
        {410, "Gone"},
        {413, "Content Too Large"},
        {422, "Unprocessable Content"},
        {429, "Too Many Requests"},
        {500, "Internal Server Error"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
    };

    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return slice_of(phrases[i].phrase);
    return S("");
}

struct slice http_target_path(struct slice target)
{
    return slice_take(&target, slice_find(target, '?'));
}

static void move_to(char **room, struct slice *text)
{
    if (text->len)
        memcpy(*room, text->ptr, text->len);
    text->ptr = *room;
    *room += text->len;
}

struct http_head *http_head_copy(const struct http_head *head)
{
    size_t text_size = head->method.len + head->scheme.len + head->authority.len +
                       head->target.len + head->phrase.len + head->upgrade.len;

    FOR_EACH (field, head->fields)
        text_size += field->name.len + field->value.len;

    struct {
        struct http_head head;
        struct http_field fields[];
    } *copy = mem_resize(
        NULL, sizeof(*copy) + head->fields.count * sizeof(struct http_field) + text_size, 1);
    char *room = (char *)(copy->fields + head->fields.count);

    copy->head = *head;
    copy->head.fields.items = copy->fields;
    move_to(&room, &copy->head.method);
    move_to(&room, &copy->head.scheme);
    move_to(&room, &copy->head.authority);
    move_to(&room, &copy->head.target);
    move_to(&room, &copy->head.phrase);
    move_to(&room, &copy->head.upgrade);
    for (size_t i = 0; i < head->fields.count; i++) {
        copy->fields[i] = head->fields.items[i];
        move_to(&room, &copy->fields[i].name);
        move_to(&room, &copy->fields[i].value);
    }
    return &copy->head;
}
