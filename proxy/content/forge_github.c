/* The arguments of a mutation to GitHub's API. It writes to the nodes that they name. */
#include "content/forge.h"
#include "json/reader.h"

struct walk {
    const struct forge_rule *rule;
    struct slice mutation;
    struct rule_context *context;
    size_t node_count;
};

static bool is_among(const char *names, struct slice name)
{
    return http_list_contains(slice_of(names), name);
}

/* Lists such as `labelIds` and `userIds` only refer to their nodes, and so do these. */
static bool names_written_node(struct slice key)
{
    return (is_among("id,inReplyTo", key) || slice_ends(key, S("Id"))) &&
           !is_among("clientMutationId,milestoneId,issueTypeId,fieldId", key);
}

/* NULL, or what the argument would do beyond issues and pull requests. */
static const char *side_effect(const struct walk *walk, struct slice key, struct slice value)
{
    struct slice items = json_inside(value);

    if (json_is(value, '[') && !json_peek(&items))
        return NULL;
    if (is_among("agentAssignment", key))
        return "starts an agent";
    if (is_among("projectIds,projectV2Ids", key))
        return "writes to a project board";
    if (is_among("subIssueUrl", key))
        return "names an issue by other than its id";
    if (is_among("baseRefName", key) && !slice_equal(walk->mutation, S("createPullRequest")))
        return "changes the branch that is merged into";
    if (is_among("event", key) && !slice_equal(value, S("\"COMMENT\"")) &&
        !slice_equal(value, S("\"REQUEST_CHANGES\"")))
        return "may approve, and so set off a merge";
    return NULL;
}

static bool judge_member(struct walk *walk, struct slice key, struct slice value)
{
    const char *effect = side_effect(walk, key, value);
    AUTO_BUF struct buf room = {0};
    struct slice id;

    if (effect)
        return rule_context_forbid(walk->context, "in %.*s, %.*s is not allowed: it %s",
                                   EXCERPT_ARG(walk->mutation), EXCERPT_ARG(key), effect);
    if (!names_written_node(key))
        return true;
    walk->node_count++;
    walk->context->opens_pull_request =
        slice_equal(walk->mutation, S("createPullRequest")) && slice_equal(key, S("repositoryId"));
    return forge_judge_id(walk->rule, LOOKUP_NODE, json_decode(value, &room, &id) ? id : S(""),
                          walk->context);
}

/* NOLINTNEXTLINE(misc-no-recursion): json_check() limits the depth */
static bool visit(struct walk *walk, struct slice container)
{
    AUTO_BUF struct buf room = {0};

    for (struct slice rest = json_inside(container), key = S(""); json_peek(&rest);) {
        if (json_is(container, '{') && !json_decode(json_take(&rest), &room, &key))
            return rule_context_doubt(walk->context, "a key of its variables is not plain text");

        struct slice value = json_take(&rest);

        if (key.len && !json_is(value, 'n') && !judge_member(walk, key, value))
            return false;
        if (!json_is(value, '{') && !json_is(value, '['))
            continue;

        /* Each level is read once more for every level above it. */
        walk->context->expanded += value.len;
        if (walk->context->expanded > CONTENT_BODY_USUAL)
            return rule_context_doubt(walk->context, "its arguments are too large to be judged");
        if (!visit(walk, value))
            return false;
    }
    return true;
}

bool github_judge_mutation(const struct forge_rule *rule, const struct graphql_document *document,
                           const struct selection *field, struct rule_context *context)
{
    struct walk walk = {rule, field->name, context, 0};
    AUTO_BUF struct buf arguments = {0};

    if (slice_equal(field->name, S("__typename")))
        return true;
    if (!rule_context_expect_no_query_key(context, S("variables")))
        return false;

    const char *fault = graphql_expand_arguments(document, field, context->variables,
                                                 &context->expanded, &arguments);

    if (fault)
        return rule_context_doubt(context, fault);
    return visit(&walk, buf_slice(&arguments)) &&
           (walk.node_count || forge_permits_all(rule) ||
            rule_context_forbid(context, "the mutation %.*s has no id of what it writes to, and %s",
                                EXCERPT_ARG(field->name), rule->advice));
}
