#include "content/content.h"

#include <sys/param.h>

#include "content/forge.h"
#include "content/form.h"
#include "content/rule_api.h"

static content_judge_fn *const judges[CONTENT_KIND_COUNT] = {
    [CONTENT_SCAN] = scan_judge,       [CONTENT_GIT] = git_judge,
    [CONTENT_GRAPHQL] = graphql_judge, [CONTENT_MCP] = mcp_judge,
    [CONTENT_JSON] = json_rule_judge,  [CONTENT_FORGE] = forge_judge,
};

static bool has_rules(const struct service_set *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->items[i]->content.count)
            return true;
    return false;
}

bool content_is_scanned(const struct service_set *listing)
{
    FOR_EACH (service, *listing)
        FOR_EACH (rule, (*service)->content)
            if (rule->kind == CONTENT_SCAN)
                return true;
    return false;
}

static bool applies(const struct content_rule *rule, const struct http_head *head,
                    const struct request_view *view)
{
    if (rule->kind == CONTENT_GIT && media_of(head) == MEDIA_PUSH)
        return true;
    /* A WebSocket opens with GET, and then carries what would have been posted. */
    return head->upgrade.len ? rules_find_denying_path(&rule->requests, view)
                             : rules_find_denying(&rule->requests, view);
}

static void add_rule(struct content_plan *plan, const struct service *service,
                     const struct content_rule *rule)
{
    size_t limit = service->content.body_limit ? service->content.body_limit : CONTENT_BODY_USUAL;

    plan->body_limit = plan->count ? MIN(plan->body_limit, limit) : limit;
    plan->skips_body = false;
    plan->scans |= rule->kind == CONTENT_SCAN;
    plan->may_refuse |= rule->kind != CONTENT_SCAN || rule->scan_blocks;
    plan->needs_whole_body |= rule->kind != CONTENT_GIT;
    VEC_PUSH(*plan, (struct applied_rule){service, rule});
}

/* A `git` rule takes the place of the limits on refs. */
static void add_forge_rule(struct content_plan *plan, const struct service *service,
                           const struct content_rule *rule, enum forge_need need)
{
    bool needs_whole_body = plan->needs_whole_body || need == FORGE_NEEDS_BODY;
    bool skips_body = (!plan->count || plan->skips_body) && need == FORGE_NEEDS_HEAD;

    FOR_EACH (applied, *plan)
        if (need == FORGE_NEEDS_COMMANDS && applied->rule->kind == CONTENT_GIT)
            return;
    if (need == FORGE_NEEDS_NOTHING)
        return;
    add_rule(plan, service, rule);
    plan->needs_whole_body = needs_whole_body;
    plan->skips_body = skips_body;
}

struct content_plan content_plan(const struct service_set *listing, const struct http_head *head,
                                 const struct session_values *session)
{
    struct content_plan plan = {.session = session};
    struct request_view view;

    if (!has_rules(listing))
        return plan;
    if (request_view_init(&view, head).reason != REASON_NONE)
        abort(); /* policy_decide() has refused it; to go on would skip the rules */
    view.session = session;
    for (enum content_kind kind = 0; kind < CONTENT_KIND_COUNT; kind++)
        FOR_EACH (service, *listing)
            FOR_EACH (rule, (*service)->content)
                if (rule->kind == kind && kind == CONTENT_FORGE)
                    add_forge_rule(&plan, *service, rule, forge_need(&rule->forge, head, &view));
                else if (rule->kind == kind && applies(rule, head, &view))
                    add_rule(&plan, *service, rule);
    return plan;
}

void content_plan_free(struct content_plan *plan)
{
    free(plan->items);
    *plan = (struct content_plan){0};
}

/* Of the request that opens a WebSocket, only `scan` has anything to read. */
static bool passes_opening(const struct content_rule *rule, struct rule_context *context)
{
    if (rule->kind == CONTENT_SCAN)
        return scan_judge(rule, context);
    return rule->kind == CONTENT_JSON || rule->kind == CONTENT_MCP ||
           rule->kind == CONTENT_GRAPHQL ||
           rule_context_forbid(context, "the rule cannot see into a WebSocket; use plain requests");
}

static bool passes(const struct content_rule *rule, struct rule_context *context)
{
    const struct content_request *request = context->request;

    if (request->head->upgrade.len)
        return passes_opening(rule, context);
    if (request->kind == CONTENT_BINARY_MESSAGE && rule->kind != CONTENT_SCAN)
        return rule_context_doubt(context, "the rule cannot read a binary message; send text");
    if (request->kind == CONTENT_TEXT_MESSAGE && rule->kind == CONTENT_GRAPHQL)
        return graphql_message_judge(rule, context);
    return judges[rule->kind](rule, context);
}

static void name_rule(const struct applied_rule *applied, struct content_verdict *verdict)
{
    const char *waived_by = content_rules_waiver(&applied->service->content);

    verdict->by = *applied;
    if (waived_by)
        buf_format(&verdict->detail, "; to permit it, add -p %s", waived_by);
}

void content_judge(const struct content_plan *plan, const struct content_request *request,
                   struct content_verdict *verdict)
{
    struct rule_context context = {.request = request, .verdict = verdict, .plan = plan};

    FOR_EACH (applied, *plan) {
        context.is_repeat = applied > plan->items && applied[-1].rule->kind == applied->rule->kind;
        context.applied = applied;
        if (!passes(applied->rule, &context)) {
            name_rule(context.applied, verdict);
            break;
        }
    }
    if (buf_len(&verdict->secret)) /* the secret might be one of the names in the subject */
        buf_clear(&verdict->subject);
    else if (verdict->unnamed)
        buf_format(&verdict->subject, ", and %zu more", verdict->unnamed);
}

void content_verdict_free(struct content_verdict *verdict)
{
    buf_free(&verdict->detail);
    buf_free(&verdict->question);
    buf_free(&verdict->subject);
    buf_free(&verdict->reply);
    lookups_free(&verdict->lookups);
    buf_free(&verdict->secret);
}
