/* `mcp`: which tools may be called over Streamable HTTP, and with what. Other methods pass. */
#include "base/encode.h"
#include "content/json_path.h"
#include "content/rule_api.h"
#include "json/reader.h"
#include "json/writer.h"

enum {
    INVALID_PARAMS = -32602 /* JSON-RPC's code, which MCP gives to an unknown tool */
};

static bool find_name(struct slice object, struct slice key, struct buf *room, struct slice *name)
{
    struct slice value;

    if (!json_find(object, key, &value) || !json_decode(value, room, name) || !name->len ||
        name->len > CONTENT_NAME_MAX)
        return false;
    for (size_t i = 0; i < name->len; i++)
        if ((uint8_t)name->ptr[i] < ' ')
            return false;
    return slice_trim(*name).len == name->len;
}

/* MCP writes a value that a header cannot carry as =?base64?...?=. */
static bool spells(struct slice header, struct slice value)
{
    AUTO_BUF struct buf decoded = {0};
    struct slice rest = header;

    if (!slice_skip(&rest, S("=?base64?")) || !slice_ends(rest, S("?=")))
        return slice_equal(header, value);
    return decode_base64(&decoded, slice_take(&rest, rest.len - 2)) &&
           slice_equal(buf_slice(&decoded), value);
}

/* A gateway in front of the server may route by these headers, and not read the body. */
static bool header_agrees(const struct http_head *head, struct slice name, struct slice value)
{
    FOR_EACH (field, head->fields)
        if (json_key_resembles(field->name, name) && !spells(field->value, value))
            return false;
    return true;
}

static bool accepts(const struct tool_rule *tool, struct slice arguments,
                    const struct session_values *session, struct buf *objection)
{
    buf_clear(objection);
    FOR_EACH (argument, tool->arguments)
        if (!json_path_judge(argument, arguments, session, objection))
            return false;
    return true;
}

static bool judge_call(const struct content_rule *rule, struct slice message,
                       struct rule_context *context)
{
    AUTO_BUF struct buf room = {0}, objection = {0};
    struct slice params, name, arguments;

    if (!json_find(message, S("params"), &params) || !find_name(params, S("name"), &room, &name) ||
        !json_find(params, S("arguments"), &arguments) ||
        (arguments.len && !json_is(arguments, '{') && !json_is(arguments, 'n')))
        return rule_context_doubt(context,
                                  "it does not give one tool's name, of up to " CONTENT_NAME_TEXT
                                  ", and arguments");
    rule_context_note(context, "tools/call", name);
    if (!header_agrees(context->request->head, S("mcp-name"), name))
        return rule_context_doubt(context, "its Mcp-Name header names another tool than its body");
    FOR_EACH (tool, rule->mcp)
        if (wildcards_allow(&tool->names, name) &&
            accepts(tool, arguments, context->plan->session, &objection))
            return true;
    if (buf_len(&objection))
        return rule_context_forbid(context, "for the tool %.*s, the argument %s", EXCERPT_ARG(name),
                                   buf_string(&objection));
    return rule_context_forbid(context, "the tool %.*s is not allowed", EXCERPT_ARG(name));
}

/* Whatever a lenient server might dispatch as a call, such as `Tools.Call`. */
static bool resembles_call(struct slice method)
{
    char folded[CONTENT_NAME_MAX];
    size_t len = 0;

    for (size_t i = 0; i < method.len; i++)
        if (method.ptr[i] != '/' && method.ptr[i] != '.')
            folded[len++] = method.ptr[i];
    return json_key_resembles((struct slice){folded, len}, S("toolscall"));
}

static bool judge_message(const struct content_rule *rule, struct slice message,
                          struct rule_context *context)
{
    AUTO_BUF struct buf room = {0};
    struct slice method = {0};

    /* One with no method answers a request of the server's. */
    if (!json_is(message, '{') || !json_find(message, S("method"), &method) ||
        (method.len && !find_name(message, S("method"), &room, &method)))
        return rule_context_doubt(context, "it is not a JSON-RPC message with one plain method");
    if (!header_agrees(context->request->head, S("mcp-method"), method))
        return rule_context_doubt(context,
                                  "its Mcp-Method header names another method than its body");
    if (slice_equal(method, S("tools/call")))
        return judge_call(rule, message, context);
    if (resembles_call(method))
        return rule_context_doubt(context, "its method is another spelling of tools/call");
    if (method.len)
        rule_context_note(context, "", method);
    context->verdict->may_list_tools |= slice_equal(method, S("tools/list"));
    return true;
}

static void write_error(struct json_writer *json, struct slice id, const char *message)
{
    json_begin_object(json, NULL);
    json_write_string(json, "jsonrpc", "2.0");
    json_write_raw(json, "id", id);
    json_begin_object(json, "error");
    json_write_signed(json, "code", INVALID_PARAMS);
    json_write_string(json, "message", message);
    json_end_object(json);
    json_end_object(json);
}

/* An error for each request among `messages`, so that the client hands the reason to the model. */
static void answer(struct slice messages, bool is_batch, struct content_verdict *verdict)
{
    AUTO_FREE char *text =
        mem_format("keymoat refused this request (%s): %s", reason_info(verdict->reason)->name,
                   buf_string(&verdict->detail));
    struct json_writer json = {.out = &verdict->reply};

    for (size_t count = 0; count < CONTENT_BATCH_MAX && json_peek(&messages); count++) {
        struct slice id;

        if (!json_find(json_take(&messages), S("id"), &id) || !id.len || id.len > CONTENT_NAME_MAX)
            continue;
        if (is_batch && !buf_len(json.out))
            json_begin_array(&json, NULL);
        write_error(&json, id, text);
    }
    if (!buf_len(json.out))
        return;
    if (is_batch)
        json_end_array(&json);
    json_end_line(&json);
    verdict->reply_type = "application/json";
}

bool mcp_judge(const struct content_rule *rule, struct rule_context *context)
{
    const struct content_request *request = context->request;
    struct slice messages = request->body;

    if (!rule_context_expect_no_query_key(context, S("method")) ||
        !rule_context_expect_no_query_key(context, S("params")))
        return false;
    if (!request->body.len && !request->coded.len) {
        /* A stream that is opened by GET may resume the answer to any earlier request. */
        context->verdict->may_list_tools = true;
        return header_agrees(request->head, S("mcp-name"), S("")) ||
               rule_context_doubt(context, "it has an Mcp-Name header, and no body");
    }
    if (!rule_context_expect_json(context))
        return false;

    bool is_batch = json_peek(&messages) == '[';
    struct slice rest = messages = is_batch ? json_inside(messages) : messages;

    for (size_t count = 0; json_peek(&rest); count++) {
        if (count == CONTENT_BATCH_MAX)
            return rule_context_doubt(context,
                                      "its batch has over " TEXT_OF(CONTENT_BATCH_MAX) " requests");
        if (!judge_message(rule, json_take(&rest), context)) {
            if (context->verdict->reason == REASON_CONTENT_RULE)
                answer(messages, is_batch, context->verdict);
            return false;
        }
    }
    return true;
}
