/* keymoat score: rate what `run` would give with the same options. */
#include <stdio.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/project_policy.h"
#include "net/published_ports.h"
#include "score/card.h"
#include "score/policy_checks.h"
#include "score/probe_run.h"

static bool read_others(const struct arguments *arguments, struct card *card, struct error *error)
{
    FOR_EACH (text, arguments->compose) {
        struct fingerprint print;

        if (!fingerprint_parse(slice_of(*text), &print, error))
            return error_set(error, "--compose: %s", error->text);
        VEC_PUSH(card->others, print);
    }
    return true;
}

static bool is_usable(const struct arguments *arguments, struct error *error)
{
    unsigned ask_timeout_ms;
    struct forwarded_port port;

    if (arguments->operands.count)
        return error_set(error, "score takes only options, and no command");
    if (arguments->no_self && !arguments->compose.count)
        return error_set(error, "--no-self leaves nothing to score; add --compose FINGERPRINT");
    FOR_EACH (text, arguments->publish)
        if (!published_ports_parse("--publish", *text, &port, error))
            return false;
    return run_options_agree(arguments, error) && ask_timeout(arguments, &ask_timeout_ms, error);
}

static int examine(const struct arguments *arguments, struct findings *findings)
{
    struct policy_options options = arguments->policy;
    struct error error;

    options.makes_up_registries = true;

    AUTO_CONFIG struct config *config = project_policy_load(arguments, &options, &error);

    if (!config || !session_rules_need_no_token(&config->policy->session, &error)) {
        print_located(error.text);
        return STATUS_USAGE;
    }

    FOR_EACH (port, arguments->publish)
        strings_add(&config->sandbox.published, *port);

    struct setup setup = {
        .policy = config->policy,
        .sandbox = &config->sandbox,
        .limits = config->sandbox.limits,
        .published = &config->sandbox.published,
        .audit_path = arguments->audit,
        .home = arguments->home,
        .best_effort = arguments->best_effort,
        .no_snapshot = arguments->no_snapshot,
        .clipboard = arguments->clipboard,
        .is_live = run_is_live(arguments),
    };

    if (!read_limits(arguments, &setup.limits, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (!probe_run_all(&setup, findings, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return EXIT_FAILURE;
    }
    policy_checks_run(&setup, findings);
    return EXIT_SUCCESS;
}

static int score(const struct arguments *arguments)
{
    CLEANUP(findings_free) struct findings findings = {0};
    struct card card = {.findings = arguments->no_self ? NULL : &findings};
    AUTO_BUF struct buf out = {0};
    struct error error;
    int status = STATUS_USAGE;

    if (is_usable(arguments, &error) && read_others(arguments, &card, &error))
        status = arguments->no_self ? EXIT_SUCCESS : examine(arguments, &findings);
    else
        print_line(PRINT_ERROR, "%s", error.text);
    if (status == EXIT_SUCCESS && arguments->json)
        card_add_json(&out, &card);
    else if (status == EXIT_SUCCESS)
        card_add_text(&out, &card, arguments->quiet);
    fputs(buf_string(&out), stdout);
    free(card.others.items);
    return status;
}

static const struct option_spec score_option_specs[] = {
    {"compose", 0, OPTION_REPEATED, ARGUMENT(compose), "FINGERPRINT",
     "stack another product, such as 4/4/4/0/2/-/2"},
    {"no-self", 0, OPTION_FLAG, ARGUMENT(no_self), NULL, "leave keymoat out, and start no sandbox"},
    {0},
};

const struct command command_score = {
    .name = "score",
    .operands = "",
    .summary = "Probe a sandbox with these options, and rate it on the Agent Sandbox Taxonomy",
    .example = "keymoat score -p claude-code --env-strict --memory 4GiB --pids 2048 --cpus 2",
    .options = {score_option_specs, json_option_specs, policy_option_specs, project_option_specs,
                run_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = score,
};
