/* `git`: which refs a push may move or delete. One that is refused takes the whole push with it.
 * Where there is no such rule, a `forge` rule lets a push move any work branch. */
#include "base/escape.h"
#include "content/forge.h"
#include "content/git_push_parse.h"
#include "policy/session_reference.h"

struct limits {
    const struct git_rule *rule;
    const struct forge_rule *forge; /* or NULL */
    const char *default_branch;     /* NULL while it is not known */
    const struct session_values *session;
};

static bool is_listed(const struct limits *limits, const struct git_push_command *command)
{
    const struct git_rule *rule = limits->rule;

    return (wildcards_allow_for(&rule->push, command->ref, limits->session) &&
            (rule->may_delete || !command->deletes)) ||
           (command->deletes && wildcards_allow(&rule->deletable, command->ref));
}

static bool is_work_branch(const struct limits *limits, struct slice ref)
{
    return !slice_equal_nocase(ref, slice_of(limits->default_branch)) &&
           slice_skip(&ref, S("refs/heads/")) && !slice_equal_nocase(ref, S("main")) &&
           !slice_equal_nocase(ref, S("master")) && !slice_equal(ref, S("HEAD")) &&
           !slice_starts(ref, S("refs/")); /* git could take those two for another ref */
}

static bool may_run(const struct limits *limits, const struct git_push_command *command)
{
    return is_listed(limits, command) ||
           (limits->forge && !command->deletes && is_work_branch(limits, command->ref));
}

static const struct git_push_command *find_forbidden(const struct limits *limits,
                                                     const struct git_push *push)
{
    FOR_EACH (command, push->commands)
        if (!may_run(limits, command))
            return command;
    return NULL;
}

static bool forbid_command(const struct limits *limits, const struct git_push_command *command,
                           struct rule_context *context)
{
    AUTO_BUF struct buf allowed = {0};

    if (limits->forge && limits->forge->is_tenants)
        return rule_context_forbid(
            context, "%.*s may not be %s; to permit it, give the policy a 'git' rule for %s",
            SLICE_ARG(command->ref), command->deletes ? "deleted" : "pushed", limits->forge->host);
    if (limits->forge) {
        escape_shell_word(&allowed, command->ref);
        return rule_context_forbid(context, "%.*s may not be %s; to permit it, add --push %s%s",
                                   SLICE_ARG(command->ref), command->deletes ? "deleted" : "pushed",
                                   command->deletes ? ":" : "", buf_string(&allowed));
    }
    if (wildcards_allow_for(&limits->rule->push, command->ref, limits->session))
        return rule_context_forbid(context, "%.*s may not be deleted", SLICE_ARG(command->ref));
    wildcards_add_text(&allowed, &limits->rule->push);

    AUTO_FREE char *refs = session_describe(buf_string(&allowed), limits->session);

    return rule_context_forbid(context, "%.*s may not be pushed; allowed: %s",
                               SLICE_ARG(command->ref), refs);
}

/* An option can do more than the refs show: GitLab has one that merges the branch. */
static bool judge_options(const struct git_rule *rule, struct slice options,
                          struct rule_context *context)
{
    for (struct slice option, name; git_take_pkt_line(&options, &option);) {
        if (!wildcards_allow_for(&rule->options, option, context->plan->session)) {
            slice_split(&option, '=', &name);
            return rule_context_forbid(context,
                                       "the push option '%.*s' is not allowed; a git rule's "
                                       "'options' can list it",
                                       EXCERPT_ARG(name));
        }
    }
    return true;
}

/* The forge is asked only if its answer could refuse the push. */
static bool find_default_branch(struct limits *limits, const struct git_push *push,
                                struct slice repository, struct rule_context *context)
{
    FOR_EACH (command, push->commands)
        if (!is_listed(limits, command))
            return forge_look_up(limits->forge, LOOKUP_DEFAULT_BRANCH, repository, context,
                                 &limits->default_branch);
    return true;
}

/* git prints each ref's reason beside it. The full reason goes to the first command that is
 * forbidden, or to the first of all if none is. */
static void report(const struct limits *limits, const struct git_push *push,
                   struct content_verdict *verdict)
{
    const struct git_push_command *forbidden = find_forbidden(limits, push);

    if (!git_push_wants_report(push))
        return;
    buf_clear(&verdict->reply);
    verdict->reply_type = "application/x-git-receive-pack-result";
    git_push_report_open(&verdict->reply, push);
    FOR_EACH (command, push->commands)
        git_push_report_reject(&verdict->reply, push, command->ref,
                               command == (forbidden ? forbidden : push->commands.items)
                                   ? buf_string(&verdict->detail)
                               : may_run(limits, command) ? "refused with the rest of this push"
                                                          : "not allowed either");
    git_push_report_close(&verdict->reply, push);
}

static bool judge_commands(const struct limits *limits, const struct git_push *push,
                           struct rule_context *context)
{
    const struct git_push_command *forbidden = find_forbidden(limits, push);

    return !forbidden || forbid_command(limits, forbidden, context);
}

/* The person is shown the whole push, so it does not matter which branch is the default. */
static bool ask(const struct git_push *push, struct slice repository, struct rule_context *context)
{
    AUTO_BUF struct buf question = {0};

    buf_format(&question, "in %.*s:", SLICE_ARG(repository));
    FOR_EACH (command, push->commands)
        buf_format(&question, " %s %.*s", command->deletes ? "delete" : "push",
                   SLICE_ARG(command->ref));
    for (struct slice options = push->options, option; git_take_pkt_line(&options, &option);) {
        buf_add(&question, S(" -o "));
        buf_add(&question, option);
    }
    return rule_context_ask(context, buf_slice(&question));
}

bool git_judge_push(const struct content_rule *rule, struct slice repository,
                    struct rule_context *context)
{
    CLEANUP(git_push_free) struct git_push push = {0};
    struct limits limits = {&rule->git, rule->kind == CONTENT_FORGE ? &rule->forge : NULL, NULL,
                            context->plan->session};

    if (!context->request->body.len && !context->request->coded.len)
        return true;
    if (!git_push_parse(context->request->body, &push))
        return rule_context_doubt(
            context,
            "its body is not a well-formed git push, with refs of up to " CONTENT_NAME_TEXT);
    FOR_EACH (command, push.commands)
        rule_context_note(context, command->deletes ? "delete" : "push", command->ref);
    if (judge_commands(&limits, &push, context) &&
        judge_options(&rule->git, push.options, context) &&
        (!limits.forge || (find_default_branch(&limits, &push, repository, context) &&
                           judge_commands(&limits, &push, context))))
        return true;
    report(&limits, &push, context->verdict);
    return limits.forge && limits.forge->may_ask &&
           context->verdict->reason == REASON_CONTENT_RULE && ask(&push, repository, context);
}

bool git_judge(const struct content_rule *rule, struct rule_context *context)
{
    return git_judge_push(rule, S(""), context);
}
