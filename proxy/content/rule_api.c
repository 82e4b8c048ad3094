#include "content/rule_api.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"
#include "content/form.h"
#include "json/reader.h"

void rule_context_note(struct rule_context *context, const char *verb, struct slice name)
{
    struct buf *subject = &context->verdict->subject;

    if (context->is_repeat)
        return;
    if (buf_len(subject) >= CONTENT_SUBJECT_MAX) {
        context->verdict->unnamed++;
        return;
    }
    buf_format(subject, "%s%s%s", buf_len(subject) ? ", " : "", verb, *verb ? " " : "");
    escape_printable(subject, slice_take(&name, CONTENT_NAME_MAX));
}

bool rule_context_forbid(struct rule_context *context, const char *format, ...)
{
    char text[2 * CONTENT_NAME_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    context->verdict->reason = REASON_CONTENT_RULE;
    buf_clear(&context->verdict->detail);
    escape_printable(&context->verdict->detail, slice_of(text));
    return false;
}

bool rule_context_doubt(struct rule_context *context, const char *fault)
{
    context->verdict->reason = REASON_BAD_REQUEST;
    buf_clear(&context->verdict->detail);
    buf_add(&context->verdict->detail, slice_of(fault));
    return false;
}

bool rule_context_ask(struct rule_context *context, struct slice question)
{
    struct content_verdict *verdict = context->verdict;

    if (buf_len(&verdict->question) + question.len > CONTENT_SUBJECT_MAX)
        return false;
    buf_add(&verdict->question, buf_len(&verdict->question) ? S(", ") : S(""));
    escape_printable(&verdict->question, question);
    verdict->reason = REASON_APPROVAL_REFUSED;
    verdict->by = *context->applied;
    return true;
}

/* `curl -d` calls everything a form. Read as one, a body with no '=' gives nothing a value. */
static bool is_harmless_as_form(const struct content_request *request)
{
    return !request->coded.len && !slice_contains(request->body, S("="));
}

bool rule_context_expect_json_type(struct rule_context *context)
{
    enum media media = media_of(context->request->head);

    return media == MEDIA_JSON ||
           ((media == MEDIA_FORM || media == MEDIA_UNSTATED) &&
            is_harmless_as_form(context->request)) ||
           rule_context_doubt(context, "its Content-Type must be application/json, in UTF-8");
}

bool rule_context_expect_json(struct rule_context *context)
{
    if (context->body_is_json)
        return true;
    if (!rule_context_expect_json_type(context))
        return false;

    const char *fault = json_check(context->request->body);

    context->body_is_json = !fault;
    return !fault || rule_context_doubt(context, fault);
}

bool rule_context_expect_no_query_key(struct rule_context *context, struct slice key)
{
    return !form_may_set(form_of_target(context->request->head->target), key) ||
           rule_context_doubt(context, "its query has a key that could override one in its body");
}
