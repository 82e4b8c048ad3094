/* `json`: the values at a field path. They are never named, since the log holds no body. */
#include "content/json_path.h"
#include "content/rule_api.h"
#include "json/reader.h"

/* The first `json` rule of a plan judges for all of them, so that the body is read once. */
bool json_rule_judge(UNUSED const struct content_rule *rule, struct rule_context *context)
{
    if (context->is_repeat)
        return true;

    const struct content_request *request = context->request;
    const struct applied_rule *first = context->applied,
                              *end = context->plan->items + context->plan->count;
    AUTO_FREE const struct field_rule **fields =
        mem_alloc(context->plan->count * sizeof(const struct field_rule *));
    AUTO_BUF struct buf objection = {0};
    size_t count = 0;

    if ((request->body.len || request->coded.len) && !rule_context_expect_json_type(context))
        return false;
    if (request->coded.len && !request->body.len)
        return rule_context_doubt(context, json_check(request->body));
    for (; first + count < end && first[count].rule->kind == CONTENT_JSON; count++) {
        const struct field_step *step = first[count].rule->json.steps.items;

        fields[count] = &first[count].rule->json;
        if (step->kind == STEP_KEY && !rule_context_expect_no_query_key(context, step->key)) {
            context->applied = first + count;
            return false;
        }
    }

    struct json_path_outcome outcome =
        json_path_judge_all(fields, count, request->body, context->plan->session, &objection);

    if (outcome.fault)
        return rule_context_doubt(context, outcome.fault);
    context->applied = first + outcome.rule;
    return !outcome.is_forbidden || rule_context_forbid(context, "%s", buf_string(&objection));
}
