/* keymoat run: a command, confined, with the proxy as its only way out. */
#include "run/run.h"
#include "sandbox/doctor.h"
#include <signal.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/project_policy.h"
#include "project/baseline.h"
#include "user_files/user_secrets.h"

static bool is_usable(const struct arguments *arguments)
{
    struct error error;

    if (!fill_closed_descriptors())
        print_line(PRINT_ERROR, "cannot open /dev/null");
    else if (arguments->operands.count == 0)
        print_line(PRINT_ERROR, "name a command to run, as in: %s", command_run.example);
    else if (arguments->policy.learn && arguments->remote.urls.count)
        print_line(PRINT_ERROR,
                   "with --remote, only the gateway's policy allows, so --learn cannot");
    else if (arguments->policy.pushes.count && arguments->remote.urls.count)
        print_line(PRINT_ERROR,
                   "with --remote, only the gateway's policy allows, so --push cannot");
    else if (arguments->policy.ask && arguments->remote.urls.count)
        print_line(PRINT_ERROR, "with --remote, only the gateway's policy allows, so --ask cannot");
    else if (!run_options_agree(arguments, &error))
        print_line(PRINT_ERROR, "%s", error.text);
    else
        return true;
    return false;
}

/* Whether some port of the host leads to the one inside that `text` names. */
static bool is_reachable(const struct forwarded_ports *ports, const char *text)
{
    struct forwarded_port wanted = {0};
    struct error ignored;

    if (published_ports_parse("--publish", text, &wanted, &ignored))
        FOR_EACH (port, *ports)
            if (port->inner == wanted.inner)
                return true;
    return false;
}

/* A policy serves every run of a project, and only one of them at a time can have a port. */
static bool open_ports(const struct arguments *arguments, const struct config *config,
                       struct forwarded_ports *ports, struct error *error)
{
    FOR_EACH (text, arguments->publish)
        if (!published_ports_publish(ports, "--publish", *text, error))
            return false;
    FOR_EACH (text, config->sandbox.published)
        if (!published_ports_publish(ports, "--publish", *text, error) &&
            !is_reachable(ports, *text))
            print_line(PRINT_NOTICE, "going on without the policy's %s", error->text);
    return true;
}

/* These would have stopped the start, had their presets been named on the command line. */
static void print_absent_secrets(const struct tenant *tenant)
{
    FOR_EACH (service, tenant->policy->services) {
        const struct credential *credential = (*service)->credentials.items;

        if (!(*service)->expects_credential || !credential ||
            keyring_span(tenant->keyring, *service, *service).count)
            continue;

        const char *login = credential->sources.items[credential->sources.count - 1].fallback;

        print_line(PRINT_NOTICE, "%s is not set, so requests to %s go without it%s%s",
                   credential->name, (*service)->name, login ? "; set it, or run: " : "",
                   login ? login : "");
    }
}

/* Added to a plain `run`, an --allow would take the place of the project's policy. */
static const char *how_to_permit(const struct arguments *arguments, const struct config *config)
{
    if (arguments->is_agent)
        return "an --allow goes before the agent's name; to keep one: keymoat allow --save RULE";
    if (config->project_folder || config->has_defaults)
        return "an --allow needs --project beside it; to keep one: keymoat allow --save RULE";
    return NULL;
}

static void free_sandbox(struct sandbox **sandbox)
{
    sandbox_free(*sandbox);
}

static int load_and_run(const struct arguments *arguments)
{
    struct error error;

    if (!is_usable(arguments))
        return STATUS_RUN_FAILED;

    /* First, so that init and the worker start while the policy, the secrets and the CA are made
     * ready. */
    CLEANUP(free_sandbox) struct sandbox *sandbox = sandbox_new(&error);
    CLEANUP(supervisor_free) struct supervisor supervisor = {0};

    if (!sandbox || !supervisor_begin(&supervisor, false, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_RUN_FAILED;
    }

    struct policy_options options = arguments->policy;
    uint64_t loaded_ns = file_time_now();

    options.has_workload = true;
    options.has_no_ssh_agent = arguments->remote.urls.count > 0;
    options.is_live = run_is_live(arguments) && !arguments->remote.urls.count;
    if (options.ask && !options.is_live)
        print_line(PRINT_NOTICE, "--ask does nothing with no terminal; add --live to be asked");

    AUTO_CONFIG struct config *config = project_policy_load(arguments, &options, &error);

    if (!config) {
        print_located(error.text);
        return STATUS_RUN_FAILED;
    }

    unsigned ask_timeout_ms = 0;
    const char *advice = how_to_permit(arguments, config);
    AUTO_FREE char *state = state_folder(arguments, &error);
    CLEANUP(forwarded_ports_close) struct forwarded_ports ports = {0};
    CLEANUP(remote_free) struct remote remote = {0};
    AUTO_TENANT struct tenant *tenant = NULL;
    CLEANUP(learning_free) struct learning learning = {0};
    const char *learn = arguments->policy.learn;
    const char *identity = arguments->identity ? arguments->identity : state;
    struct resource_limits limits = config->sandbox.limits;

    if (!state || !baseline_has_policies(state, &config->sandbox.policy_files, loaded_ns, &error) ||
        !ask_timeout(arguments, &ask_timeout_ms, &error) ||
        !read_limits(arguments, &limits, &error) ||
        !open_ports(arguments, config, &ports, &error) ||
        (learn &&
         !learning_prepare(&learning, learn, &config->sandbox, arguments->audit, &error)) ||
        !remote_prepare(&remote, &arguments->remote, &error) ||
        !remote_permits(&remote, config->policy, &error) ||
        !session_rules_need_no_token(&config->policy->session, &error) ||
        !user_secrets_supply(config, state, &error) ||
        !(tenant = tenant_resolve(STEAL(config), identity, NULL, &error)) ||
        !remote_fetch_config(&remote, &arguments->remote, tenant, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_RUN_FAILED;
    }
    print_repositories(tenant->policy);
    print_ssh_notice(tenant->config);
    print_absent_secrets(tenant);
    return run_sandboxed(&supervisor, STEAL(tenant),
                         &(struct supervisor_options){
                             .state_folder = state,
                             .identity_folder = identity,
                             .audit_path = arguments->audit,
                             .ask_timeout_ms = ask_timeout_ms,
                             .program = arguments->operands.items[0],
                             .home = arguments->home,
                             .is_live = run_is_live(arguments),
                             .remote = remote_if_any(&remote),
                         },
                         &(struct run_options){
                             .sandbox = sandbox,
                             .command = arguments->operands.items,
                             .limits = limits,
                             .ports = &ports,
                             .learning = learn ? &learning : NULL,
                             .how_to_permit = advice,
                             .tells_head = arguments->audit != NULL,
                             .best_effort = arguments->best_effort,
                             .wants_undo = !arguments->no_snapshot,
                             .clipboard = arguments->clipboard,
                         });
}

static int run(const struct arguments *arguments)
{
    int status = load_and_run(arguments);

    if (status == STATUS_RUN_FAILED && arguments->remote.urls.count) {
        signal(SIGCHLD, SIG_DFL); /* ignored, it would leave no exit status to collect */
        if (!doctor_is_satisfied())
            print_line(PRINT_ERROR, DOCTOR_ALTERNATIVE);
    }
    return status;
}

const struct option_spec run_option_specs[] = {
    {"read", 0, OPTION_REPEATED, ARGUMENT(policy.reads), "PATH",
     "let the command read this file or folder"},
    {"write", 0, OPTION_REPEATED, ARGUMENT(policy.writes), "PATH",
     "let the command read and change this file or folder"},
    {"deny", 0, OPTION_REPEATED, ARGUMENT(policy.denials), "PATH",
     "hide this file or folder from the command; it may have * and **"},
    {"no-snapshot", 0, OPTION_FLAG, ARGUMENT(no_snapshot), NULL,
     "do not save the project first, so that the run cannot be undone"},
    {"home", 0, OPTION_VALUE, ARGUMENT(home), "NAME",
     "use this one of the project's private homes (default: the agent's)"},
    {"learn", 0, OPTION_VALUE, ARGUMENT(policy.learn), "FILE",
     "let every unlisted public host through, and write a policy for what was seen"},
    {"live", 0, OPTION_FLAG, ARGUMENT(live), NULL,
     "let the run be changed while it lasts (default: if it has a terminal)"},
    {"sealed", 0, OPTION_FLAG, ARGUMENT(sealed), NULL, "let nothing change the run"},
    {"ask", 0, OPTION_FLAG, ARGUMENT(policy.ask), NULL,
     "hold a request to an unlisted public host until you answer"},
    {"ask-timeout", 0, OPTION_VALUE, ARGUMENT(ask_timeout), "TIME",
     "how long a request waits for 'keymoat approve' (default: 2m)"},
    {"audit", 0, OPTION_VALUE, ARGUMENT(audit), "FILE",
     "write the audit log here (default: a new file in the state folder)"},
    {"identity", 0, OPTION_VALUE, ARGUMENT(identity), "DIR",
     "folder for the placeholder key (default: the state folder)"},
    {"publish", 0, OPTION_REPEATED, ARGUMENT(publish), "PORT",
     "let the host's loopback reach this port inside (also HOST_PORT:PORT)"},
    {"clipboard", 0, OPTION_FLAG, ARGUMENT(clipboard), NULL,
     "let the command write to the terminal's clipboard, though never read it"},
    {"timeout", 0, OPTION_VALUE, ARGUMENT(limits[RESOURCE_TIMEOUT]), "TIME",
     "end the command after this long, such as 30m, and exit with 124"},
    {"memory", 0, OPTION_VALUE, ARGUMENT(limits[RESOURCE_MEMORY]), "SIZE",
     "limit memory, such as to 4GiB"},
    {"pids", 0, OPTION_VALUE, ARGUMENT(limits[RESOURCE_PIDS]), "N", "limit processes and threads"},
    {"cpus", 0, OPTION_VALUE, ARGUMENT(limits[RESOURCE_CPUS]), "N",
     "limit processor time to that of N CPUs"},
    {"tmp-size", 0, OPTION_VALUE, ARGUMENT(limits[RESOURCE_TMP_SIZE]), "SIZE",
     "limit what /tmp and the other folders in memory hold together"},
    {"fail-closed", 0, OPTION_FLAG, ARGUMENT(fail_closed), NULL,
     "refuse to start if a protection is missing (the default)"},
    {"best-effort", 0, OPTION_FLAG, ARGUMENT(best_effort), NULL,
     "do without Landlock or limits where the host lacks them, and say so"},
    {"env", 0, OPTION_REPEATED, ARGUMENT(policy.env.set), "NAME=VALUE", "set a variable inside"},
    {"env-allow", 0, OPTION_REPEATED, ARGUMENT(policy.env.allow), "A,B",
     "pass these variables in as they are"},
    {"env-strict", 0, OPTION_FLAG, ARGUMENT(policy.env.strict), NULL,
     "pass in only PATH, HOME, TERM and the like"},
    {"env-passthrough", 0, OPTION_FLAG, ARGUMENT(policy.env.passthrough), NULL,
     "pass in every variable that holds no bound secret"},
    {0},
};

const struct command command_run = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT...]",
    .summary = "Run a command that can reach only what the policy allows",
    .example = "keymoat run --secret GH_TOKEN@api.github.com -- gh api user",
    .options = {policy_option_specs, project_option_specs, run_option_specs, remote_option_specs,
                state_option_specs},
    .wraps_command = true,
    .usage_status = STATUS_RUN_FAILED,
    .run = run,
};
