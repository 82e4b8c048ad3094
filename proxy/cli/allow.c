/* keymoat allow: add a rule to a live run. */
#include "cli/allow.h"

#include "base/endpoint.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "config/preset.h"
#include "project_policy/hosts.h"
#include "project_policy/save.h"

bool allow_in_run(const char *state, const char *run_id, const char *rule, bool is_once,
                  struct error *error)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_ALLOW};

    pack_string(&message.body, rule);
    pack_number(&message.body, is_once);
    return control_call(state, run_id, &message, NULL, error) == CONTROL_DONE;
}

bool allow_save_for_run(const char *state, const char *run_id, const char *rule,
                        struct error *error)
{
    CLEANUP(live_runs_free) struct live_runs runs = {0};
    const struct live_run *run = live_runs_choose(&runs, state, run_id, NULL, error);

    return (run && project_policy_save(state, run->folder, rule, error)) ||
           error_set(error, "it is allowed for this run, but not saved: %s", error->text);
}

static bool is_seldom_https(const struct endpoint *endpoint)
{
    if (hostname_means_localhost(&endpoint->host))
        return endpoint->port != scheme_default_port(SCHEME_HTTPS);
    return endpoint->port == SSH_PORT || hosts_is_database_port(endpoint->port);
}

/* These two are sound rules, but seldom what was meant. The second would also keep tcp:// from
 * being allowed for that port, and a rule cannot be taken back. */
static bool is_unambiguous(const char *rule, struct error *error)
{
    struct endpoint endpoint;
    struct ssh_host login;

    if (ssh_host_parse(slice_of(rule), &login, error)) {
        free(login.user);
        return error_set(error,
                         "a login cannot be added to a run; put 'ssh: {hosts: [\"%s\"]}' in the "
                         "policy, and start again",
                         rule);
    }
    if (preset_find(rule))
        return error_set(error,
                         "%s is a preset; start again with -p %s, or put it under 'include' in "
                         "keymoat.yaml. For a host of that name, allow https://%s",
                         rule, rule, rule);
    if (endpoint_parse(SCHEME_HTTPS, slice_of(rule), &endpoint) && is_seldom_https(&endpoint))
        return error_set(error,
                         "that would be HTTPS only; for any other protocol, allow tcp://%s, "
                         "or else say https://",
                         rule);
    return true;
}

/* With no run here, a rule is still saved for the next. */
static bool add(const struct arguments *arguments, const char *state, const char *rule,
                struct error *error)
{
    CLEANUP(live_runs_free) struct live_runs runs = {0};
    bool is_absent = false;
    const struct live_run *run =
        live_runs_choose(&runs, state, arguments->run_id, &is_absent, error);

    if (run ? !allow_in_run(state, run->id, rule, false, error) ||
                  (arguments->save && !allow_save_for_run(state, run->id, rule, error))
            : !is_absent || !arguments->save || !project_policy_save(state, ".", rule, error))
        return false;
    print_line(PRINT_NOTICE, "'%s' is %s", rule,
               !run              ? "saved in keymoat.yaml, for the next run"
               : arguments->save ? "allowed, and saved in keymoat.yaml"
                                 : "allowed for the rest of the run");
    return true;
}

static int allow(const struct arguments *arguments)
{
    AUTO_BUF struct buf rule = {0};
    struct error error;
    AUTO_FREE char *state = state_folder(arguments, &error);

    if (!state || !arguments->operands.count) {
        print_line(PRINT_ERROR, "%s%s", state ? "name what to allow, as in: " : error.text,
                   state ? command_allow.example : "");
        return STATUS_USAGE;
    }
    FOR_EACH (word, arguments->operands)
        buf_format(&rule, "%s%s", buf_len(&rule) ? " " : "", *word);
    if (is_unambiguous(buf_string(&rule), &error) &&
        add(arguments, state, buf_string(&rule), &error))
        return EXIT_SUCCESS;
    print_line(PRINT_ERROR, "%s", error.text);
    return EXIT_FAILURE;
}

static const struct option_spec allow_option_specs[] = {
    {"save", 0, OPTION_FLAG, ARGUMENT(save), NULL, "also add it to the project's keymoat.yaml"},
    {0},
};

const struct command command_allow = {
    .name = "allow",
    .operands = "'[SERVICE: ][METHOD ]HOST[/PATH]'",
    .summary = "Let a live run reach more, with no restart",
    .example = "keymoat allow 'GET docs.example.com'",
    .options = {allow_option_specs, live_run_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = allow,
};
