/* `forge`: what a request's path does not show of where it writes, and of what it sets off. The
 * path itself has been judged already (policy/forge.h). */
#include "content/forge.h"

#include "content/form.h"
#include "policy/session_reference.h"
#include "json/reader.h"

static bool announces_push(const struct http_head *head)
{
    return slice_contains(form_of_target(head->target), S("service=git-receive-pack"));
}

enum forge_need forge_need(const struct forge_rule *rule, const struct http_head *head,
                           const struct request_view *view)
{
    struct forge_target target;

    forge_find_target(rule, view, &target);
    switch (target.route) {
    case FORGE_ROUTE_PUSH:
        return FORGE_NEEDS_COMMANDS;
    case FORGE_ROUTE_GRAPHQL:
    case FORGE_ROUTE_DISCUSSION:
        return FORGE_NEEDS_BODY;
    case FORGE_ROUTE_LFS_BATCH:
        return forge_permits(rule, target.repository, view->session) ? FORGE_NEEDS_NOTHING
                                                                     : FORGE_NEEDS_BODY;
    case FORGE_ROUTE_REFS:
        /* git shows the reason for a refusal here, and not for a refusal of its POST. */
        return announces_push(head) && !forge_permits(rule, target.repository, view->session)
                   ? FORGE_NEEDS_HEAD
                   : FORGE_NEEDS_NOTHING;
    case FORGE_ROUTE_PULLS:
        return forge_permits(rule, target.repository, view->session) || forge_permits_all(rule)
                   ? FORGE_NEEDS_NOTHING
                   : FORGE_NEEDS_HEAD;
    default:
        return (target.is_id || target.route == FORGE_ROUTE_STORAGE) && !forge_permits_all(rule)
                   ? FORGE_NEEDS_HEAD
                   : FORGE_NEEDS_NOTHING;
    }
}

bool forge_look_up(const struct forge_rule *rule, enum lookup_kind kind, struct slice subject,
                   struct rule_context *context, const char **answer)
{
    const struct forge_lookups *answered = context->request->lookups;
    struct forge_lookups *wanted = &context->verdict->lookups;
    const struct forge_lookup *known =
        lookups_find(answered ? answered : wanted, rule, kind, subject);

    *answer = known ? known->answer : NULL;
    if (answered && !*answer && kind == LOOKUP_DEFAULT_BRANCH)
        return rule_context_forbid(context,
                                   "%s did not say which branch is the default; to permit a ref "
                                   "all the same, add %s",
                                   rule->host, rule->is_tenants ? "a 'git' rule" : "--push REF");
    if (answered && !*answer)
        return rule_context_forbid(context, "%s did not say which repository has the id %.*s; %s",
                                   rule->api_host, SLICE_ARG(subject), rule->advice);
    if (!known && wanted->count == CONTENT_BATCH_MAX)
        return rule_context_doubt(context, "it has over " TEXT_OF(CONTENT_BATCH_MAX) " ids");
    if (!known)
        VEC_PUSH(*wanted, (struct forge_lookup){kind, rule, slice_dup(subject), NULL});
    return true;
}

static bool judge_repository(const struct forge_rule *rule, struct slice name,
                             struct rule_context *context)
{
    if (forge_permits(rule, name, context->plan->session))
        return true;

    AUTO_FREE char *advice = session_describe(rule->advice, context->plan->session);
    AUTO_FREE char *question = mem_format("a pull request to %.*s", SLICE_ARG(name));

    rule_context_forbid(context, "it writes to %.*s, and %s", EXCERPT_ARG(name), advice);
    return rule->may_ask && context->opens_pull_request && forge_is_repository(name) &&
           rule_context_ask(context, slice_of(question));
}

bool forge_judge_id(const struct forge_rule *rule, enum lookup_kind kind, struct slice id,
                    struct rule_context *context)
{
    const char *name;

    if (forge_permits_all(rule))
        return true;
    if (!rule->repositories.count)
        return rule_context_forbid(context, "%s", rule->advice);
    if (!(kind == LOOKUP_NODE ? lookup_is_node_id : forge_is_number)(id))
        return rule_context_doubt(context, "it has an id that is not in the usual form");
    return forge_look_up(rule, kind, id, context, &name) &&
           (!name || judge_repository(rule, slice_of(name), context));
}

/* GitHub signs the address of an upload, and its query with it. */
static bool judge_storage(const struct forge_rule *rule, struct rule_context *context)
{
    struct slice id = {0};
    size_t count = 0;

    for (struct slice rest = form_of_target(context->request->head->target), pair; rest.len;) {
        slice_split(&rest, '&', &pair);
        count += form_may_set(pair, S("repo_id"));
        if (slice_skip(&pair, S("repo_id=")))
            id = pair;
    }
    return count == 1 ? forge_judge_id(rule, LOOKUP_NUMBER, id, context)
                      : rule_context_forbid(context, "its query must have one repo_id");
}

static bool judge_batch(const struct forge_rule *rule, struct slice repository,
                        struct rule_context *context)
{
    struct slice body = context->request->body, operation;

    if (!rule_context_expect_json(context) ||
        !rule_context_expect_no_query_key(context, S("operation")))
        return false;
    body = json_take(&body);
    return (json_is(body, '{') && json_find(body, S("operation"), &operation) &&
            slice_equal(operation, S("\"download\""))) ||
           judge_repository(rule, repository, context);
}

static bool judge_route(const struct content_rule *rule, const struct forge_target *target,
                        struct rule_context *context)
{
    const struct forge_rule *forge = &rule->forge;

    context->opens_pull_request = target->route == FORGE_ROUTE_PULLS;
    if (target->is_id && !forge_judge_id(forge, LOOKUP_NUMBER, target->repository, context))
        return false;
    switch (target->route) {
    case FORGE_ROUTE_PUSH:
        return git_judge_push(rule, target->repository, context);
    case FORGE_ROUTE_GRAPHQL:
        return graphql_judge(rule, context);
    case FORGE_ROUTE_DISCUSSION:
        return gitlab_judge_discussion(forge, context) && foreign_field_judge(context);
    case FORGE_ROUTE_LFS_BATCH:
        return judge_batch(forge, target->repository, context);
    case FORGE_ROUTE_REFS:
        return judge_repository(forge, target->repository, context);
    case FORGE_ROUTE_PULLS:
        return target->is_id || judge_repository(forge, target->repository, context);
    case FORGE_ROUTE_STORAGE:
        return judge_storage(forge, context);
    default:
        return true;
    }
}

/* A request that waits for a lookup is refused too, so a caller that makes none fails closed. */
bool forge_judge(const struct content_rule *rule, struct rule_context *context)
{
    struct request_view view;
    struct forge_target target;

    if (request_view_init(&view, context->request->head).reason != REASON_NONE)
        abort(); /* policy_decide() has refused it */
    forge_find_target(&rule->forge, &view, &target);
    if (!judge_route(rule, &target, context)) {
        lookups_free(&context->verdict->lookups);
        return false;
    }
    return !context->verdict->lookups.count ||
           rule_context_forbid(context, "it cannot be judged without asking %s", rule->forge.host);
}
