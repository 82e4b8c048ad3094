/* keymoat trust: show what the project's keymoat.yaml grants, and obey it from now on. */
#include <stdio.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/project_policy.h"
#include "tty/ask_user.h"

static int fail(const struct error *error)
{
    print_line(PRINT_ERROR, "%s", error->text);
    return EXIT_FAILURE;
}

static int revoke_trust(struct policy_trust *trust)
{
    AUTO_STORE struct store store = STORE_CLOSED;
    struct error error;

    if (!policy_trust_lock(trust, &store, &error) || !policy_trust_revoke(&store, &error))
        return fail(&error);
    print_line(PRINT_NOTICE, "no policy of this project is trusted now");
    return EXIT_SUCCESS;
}

/* Only a person can tell their own edit from a workload's. */
static bool is_agreed(const struct arguments *arguments, const struct policy_trust *trust,
                      const struct project_files *present, struct error *error)
{
    bool asks = !arguments->yes && can_ask_user();

    if (policy_trust_is_pending(trust, arguments->policy.state_folder, present)) {
        error_set(error, "this change was made during a run, whose command may have made it");
        if (!asks)
            return error_set(error, "%s; review it at a terminal, or after that run", error->text);
        print_line(PRINT_ERROR, "warning: %s", error->text);
    }
    return !asks || project_policy_confirm(present) || error_set(error, "it is not trusted");
}

static int review(const struct arguments *arguments, struct policy_trust *trust)
{
    AUTO_PROJECT_FILES struct project_files present = {0};
    AUTO_BUF struct buf text = {0};
    struct error error;

    if (trust->state == TRUST_NO_POLICY) {
        error_set(&error, "there is no %s; 'keymoat init' writes one", trust->path);
        return fail(&error);
    }
    if (!project_policy_show(trust, &present, &text, &error)) {
        print_located(error.text);
        return STATUS_USAGE;
    }
    if (fputs(buf_string(&text), stdout) < 0 || fflush(stdout) != 0)
        return EXIT_FAILURE;
    if (trust->state == TRUST_GIVEN) {
        print_line(PRINT_NOTICE, "it is trusted already");
        return EXIT_SUCCESS;
    }
    if (arguments->show) {
        error_set(&error, "it is not trusted");
        return fail(&error);
    }
    if (!is_agreed(arguments, trust, &present, &error) ||
        !project_policy_accept(trust, &present, &error))
        return fail(&error);
    print_line(PRINT_NOTICE,
               present.count ? "it is trusted, from the next run on" : "runs will do without it");
    return EXIT_SUCCESS;
}

static int trust_policy(const struct arguments *arguments)
{
    AUTO_POLICY_TRUST struct policy_trust trust = {0};
    struct error error;

    if (arguments->operands.count || arguments->yes + arguments->show + arguments->revoke > 1) {
        print_line(PRINT_ERROR, "trust takes no file, and only one of --yes, --show and --revoke");
        return STATUS_USAGE;
    }

    AUTO_FREE char *state = state_folder(arguments, &error);

    if (!state || !policy_trust_find(&trust, state, ".", &error))
        return fail(&error);
    return arguments->revoke ? revoke_trust(&trust) : review(arguments, &trust);
}

static const struct option_spec trust_option_specs[] = {
    {"yes", 'y', OPTION_FLAG, ARGUMENT(yes), NULL, "do not ask, even at a terminal"},
    {"show", 0, OPTION_FLAG, ARGUMENT(show), NULL,
     "only show it; exit with 1 if it is not trusted"},
    {"revoke", 0, OPTION_FLAG, ARGUMENT(revoke), NULL, "take the trust back, in every worktree"},
    {0},
};

const struct command command_trust = {
    .name = "trust",
    .operands = "",
    .summary = "Show what the project's keymoat.yaml grants, and trust it",
    .example = "keymoat trust",
    .options = {trust_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = trust_policy,
};
