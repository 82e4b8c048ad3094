/* The parameters of a write to one of GitLab's issues, merge requests or notes. GitLab takes them
 * from the query, a form and JSON alike. */
#include "base/ascii.h"
#include "content/forge.h"
#include "content/form.h"
#include "json/reader.h"

static const struct slice judged_keys[] = {S_INIT("description"), S_INIT("body"),
                                           S_INIT("target_project_id"), S_INIT("id")};

static bool is_space(char c)
{
    return c == ' ' || ascii_is_control(c);
}

/* GitLab drops every carriage return, and then obeys a line such as `/merge`. It keeps adding such
 * commands, so any word counts. */
static bool is_quick_action(struct slice line)
{
    size_t letters = 0;

    while (line.len && is_space(line.ptr[0]))
        slice_take(&line, 1);
    if (!slice_skip(&line, S("/")))
        return false;
    for (; line.len && (line.ptr[0] == '\r' || !is_space(line.ptr[0])); slice_take(&line, 1)) {
        char c = line.ptr[0];

        if (c != '\r' && c != '_' && !ascii_is_alnum(c) && (uint8_t)c < 0x80)
            return false;
        letters += c != '\r';
    }
    return letters > 0;
}

static bool judge_parameter(const struct forge_rule *rule, struct slice key, struct slice text,
                            struct rule_context *context)
{
    if (slice_equal(key, S("id")))
        return rule_context_forbid(context, "only its path may name the project");
    context->opens_pull_request = slice_equal(key, S("target_project_id"));
    if (context->opens_pull_request)
        return forge_judge_id(rule, LOOKUP_NUMBER, text, context);
    for (struct slice line; text.len;) {
        slice_split(&text, '\n', &line);
        if (is_quick_action(line))
            return rule_context_forbid(context,
                                       "a line of its %.*s starts like a quick action, such as "
                                       "/merge; put that in backticks, or after other text",
                                       SLICE_ARG(key));
    }
    return true;
}

static bool judge_form(const struct forge_rule *rule, struct slice form,
                       struct rule_context *context)
{
    AUTO_BUF struct buf text = {0};

    if (slice_contains(form, S(";")))
        return rule_context_doubt(context, "its parameters have a ';' that is not encoded");
    for (struct slice pair; form.len;) {
        slice_split(&form, '&', &pair);
        for (size_t i = 0; i < COUNT_OF(judged_keys); i++) {
            struct slice value = pair, key;

            if (!form_may_set(pair, judged_keys[i]))
                continue;
            slice_split(&value, '=', &key);
            if (!slice_equal(key, judged_keys[i]) || !form_decode(value, &text))
                return rule_context_doubt(context, "its parameters are not plainly written");
            if (!judge_parameter(rule, key, buf_slice(&text), context))
                return false;
        }
    }
    return true;
}

static bool judge_json(const struct forge_rule *rule, struct slice body,
                       struct rule_context *context)
{
    AUTO_BUF struct buf room = {0};
    struct slice object = json_take(&body), value;

    for (size_t i = 0; i < COUNT_OF(judged_keys); i++) {
        if (!json_is(object, '{') || !json_find(object, judged_keys[i], &value))
            return rule_context_doubt(context, "its parameters are not plainly written");
        if (!value.len || json_is(value, 'n'))
            continue;

        struct slice text = value;

        if (!forge_is_number(value) && !json_decode(value, &room, &text))
            return rule_context_doubt(context, "its parameters are not plainly written");
        if (!judge_parameter(rule, judged_keys[i], text, context))
            return false;
    }
    return true;
}

bool gitlab_judge_discussion(const struct forge_rule *rule, struct rule_context *context)
{
    const struct content_request *request = context->request;

    if (!judge_form(rule, form_of_target(request->head->target), context))
        return false;
    if (!request->body.len && !request->coded.len)
        return true;
    if (media_of(request->head) == MEDIA_FORM && !request->coded.len &&
        ascii_is_alpha(request->body.ptr[0]))
        return judge_form(rule, request->body, context);
    return rule_context_expect_json(context) && judge_json(rule, request->body, context);
}
