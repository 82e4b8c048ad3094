#include "http/error_response.h"

#include "base/ascii.h"
#include "base/bounds.h"
#include "json/writer.h"

#define DENIED_MARK S("Keymoat-Denied")
#define ERROR_MARK  S("Keymoat-Error")

static void add_field(struct error_response *response, struct slice name, struct slice value)
{
    response->fields[response->head.fields.count++] = (struct http_field){name, value, false};
}

static struct slice value_of(const struct http_head *request, struct slice name)
{
    const struct http_field *field = http_fields_find(&request->fields, name);

    return field ? field->value : S("");
}

/* One line of ASCII. gRPC decodes the escapes, and anywhere else they are harmless. */
static struct slice notice(struct error_response *response, struct slice text, bool escapes_percent)
{
    for (size_t i = 0; i < text.len && i < HTTP_NOTICE_MAX; i++) {
        char c = (char)(text.ptr[i] == '\n' ? ' ' : text.ptr[i]);

        if (ascii_is_control(c) || (uint8_t)c > 0x7f || (c == '%' && escapes_percent))
            buf_format(&response->notice, "%%%02X", (uint8_t)c);
        else
            buf_add_byte(&response->notice, c);
    }
    return slice_trim(buf_slice(&response->notice));
}

static struct slice grpc_status(enum reason reason)
{
    switch (reason_info(reason)->status) {
    case 400:
        return S("3"); /* INVALID_ARGUMENT */
    case 413:
    case 429:
    case 431:
        return S("8"); /* RESOURCE_EXHAUSTED */
    default:
        return reason_is_denial(reason) ? S("7") : S("14"); /* PERMISSION_DENIED, UNAVAILABLE */
    }
}

/* What gRPC calls Trailers-Only. */
static void compose_grpc(struct error_response *response, enum reason reason,
                         struct slice explanation)
{
    response->head.status = 200;
    add_field(response, S("Content-Type"), S("application/grpc"));
    add_field(response, S("grpc-status"), grpc_status(reason));
    add_field(response, S("grpc-message"), notice(response, explanation, true));
}

static void compose_json(struct error_response *response, enum reason reason,
                         struct slice explanation)
{
    struct json_writer json = {.out = &response->body};

    add_field(response, S("Content-Type"), S("application/json"));
    json_begin_object(&json, NULL);
    json_write_text(&json, "message", explanation);
    json_begin_object(&json, "error");
    json_write_string(&json, "type", reason_info(reason)->name);
    json_write_text(&json, "message", explanation);
    json_end_object(&json);
    json_end_object(&json);
    json_end_line(&json);
}

/* npm prints `error` as text, whatever it is. */
static void compose_for_npm(struct error_response *response, struct slice explanation)
{
    struct json_writer json = {.out = &response->body};

    add_field(response, S("npm-notice"), notice(response, explanation, false));
    add_field(response, S("Content-Type"), S("application/json"));
    json_begin_object(&json, NULL);
    json_write_text(&json, "message", explanation);
    json_write_text(&json, "error", explanation);
    json_end_object(&json);
    json_end_line(&json);
}

/* This is the form of S3's errors. */
static void compose_xml(struct error_response *response, enum reason reason,
                        struct slice explanation)
{
    struct buf *body = &response->body;

    add_field(response, S("Content-Type"), S("application/xml"));
    buf_format(body, "<Error><Code>%s</Code><Message>", reason_info(reason)->name);
    for (size_t i = 0; i < explanation.len; i++) {
        char c = explanation.ptr[i];

        if (c == '<' || c == '>' || c == '&')
            buf_format(body, "&#%d;", c);
        else
            buf_add_byte(body, c);
    }
    buf_add(body, S("</Message></Error>\n"));
}

static void compose_text(struct error_response *response, struct slice explanation)
{
    add_field(response, S("Content-Type"), S("text/plain; charset=utf-8"));
    buf_add(&response->body, explanation);
    buf_add_byte(&response->body, '\n');
}

/* `gh api` accepts anything, but only a message in JSON reaches its standard error. */
static bool prefers_json(const struct http_head *request)
{
    return slice_contains(value_of(request, S("accept")), S("json")) ||
           slice_starts(value_of(request, S("user-agent")), S("GitHub CLI "));
}

void error_response_compose(struct error_response *response, const struct http_head *request,
                            enum reason reason, struct slice explanation)
{
    const struct reason_info *info = reason_info(reason);

    *response =
        (struct error_response){.head = {.status = info->status, .fields.items = response->fields}};
    buf_format(&response->phrase, "keymoat: %s", info->name);
    response->head.phrase = buf_slice(&response->phrase);
    add_field(response, reason_is_denial(reason) ? DENIED_MARK : ERROR_MARK, slice_of(info->name));
    if (reason_is_denial(reason) && reason != REASON_CLIENT_LIMIT)
        add_field(response, S("x-should-retry"), S("false"));
    if (reason == REASON_UNAUTHORIZED)
        add_field(response, S("Proxy-Authenticate"), S("Basic realm=\"keymoat\""));
    add_field(response, S("X-Content-Type-Options"), S("nosniff"));
    add_field(response, S("Cache-Control"), S("no-store"));

    if (slice_starts_nocase(value_of(request, S("content-type")), S("application/grpc"))) {
        compose_grpc(response, reason, explanation);
        return;
    }
    if (slice_starts(value_of(request, S("user-agent")), S("npm/")))
        compose_for_npm(response, explanation);
    else if (prefers_json(request))
        compose_json(response, reason, explanation);
    else if (value_of(request, S("x-amz-date")).len)
        compose_xml(response, reason, explanation);
    else
        compose_text(response, explanation);

    if (!slice_equal(request->method, S("HEAD"))) {
        response->head.body = HTTP_BODY_SIZED;
        response->head.length = buf_len(&response->body);
    }
}

void error_response_invite_retry(struct error_response *response, unsigned seconds)
{
    http_fields_remove(&response->head.fields, S("x-should-retry"));
    buf_add_number(&response->delay, seconds);
    add_field(response, S("Retry-After"), buf_slice(&response->delay));
}

void error_response_reword(struct error_response *response, const char *type, struct slice body)
{
    http_fields_remove(&response->head.fields, S("content-type"));
    add_field(response, S("Content-Type"), slice_of(type));
    buf_clear(&response->body);
    buf_add(&response->body, body);
    response->head.status = 200;
    response->head.length = body.len;
}

void error_response_free(struct error_response *response)
{
    buf_free(&response->delay);
    buf_free(&response->body);
    buf_free(&response->phrase);
    buf_free(&response->notice);
}

void error_response_strip_marks(struct http_fields *fields)
{
    http_fields_remove(fields, DENIED_MARK);
    http_fields_remove(fields, ERROR_MARK);
}
