/* keymoat serve: the proxy by itself, for workloads that something else has started. */
#include <inttypes.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/listen_options.h"
#include "cli/tenant_options.h"
#include "frontend/gate_client.h"
#include "net/listen.h"
#include "netns/pod.h"
#include "supervisor/ask_url.h"
#include "supervisor/export_env.h"
#include "supervisor/gate_ports.h"
#include "supervisor/pod_server.h"
#include "supervisor/serve.h"
#include "supervisor/signals.h"
#include "worker/lockdown.h"

/* What the options ask for, and the sockets that the frontends borrow. */
struct placement {
    struct listen_address admin_address, gate_address;
    struct listen_options listening;
    struct takeover takeover;
    unsigned drain_ms;
    struct buf labels;
    struct ask_url ask_url;
    struct buf waivers;
    struct pod_server pod_server;
    struct remote remote; /* for gate.c, which is this command with no policy of its own */
};

static void placement_free(struct placement *placement)
{
    listen_options_free(&placement->listening);
    takeover_free(&placement->takeover);
    ask_url_free(&placement->ask_url);
    buf_free(&placement->labels);
    buf_free(&placement->waivers);
    pod_server_close(&placement->pod_server);
    remote_free(&placement->remote);
}

/* Check the options, before anything is touched. */
static bool placement_check(struct placement *placement, const struct arguments *arguments,
                            struct error *error)
{
    if (arguments->operands.count)
        return error_set(error, "serve runs no command; for that, use 'keymoat run'");
    if (arguments->gate && arguments->pod)
        return error_set(error, "give --gate or --pod, not both: each is a workload's network");
    if (arguments->gate && !gate_client_parse(arguments->gate, &placement->gate_address, error))
        return false;
    if (arguments->publish.count && !arguments->gate)
        return error_set(error, "--publish needs --gate; a pod's ports are reached directly");
    if (arguments->pod && !pod_check("--pod", error))
        return false;
    if (arguments->listen && (arguments->gate || arguments->pod))
        return error_set(error, "--listen goes with neither --gate nor --pod; run two servers");
    if (arguments->ask_url && !ask_url_parse(&placement->ask_url, arguments->ask_url, error))
        return false;
    if (arguments->take_over && !arguments->listen)
        return error_set(error, "--take-over needs --listen");
    if (!arguments->admin && !arguments->pod && !arguments->gate && !arguments->listen)
        return error_set(error, "nothing would be served; add --listen ADDR for a gateway, --gate "
                                "PATH for a container, or --pod");
    return !arguments->admin ||
           listen_address_parse(arguments->admin, &placement->admin_address, error);
}

/* The admin socket comes last: once it answers, all the rest is in place. */
static bool placement_open(struct placement *placement, const struct arguments *arguments,
                           struct supervisor *supervisor, struct error *error)
{
    struct worker_setup *setup = &supervisor->setup;
    struct takeover *takeover = &placement->takeover;

    signals_defer_stop();
    setup->gate = placement->gate_address;
    if (!gate_ports_open(setup, &arguments->publish, error))
        return false;
    if (arguments->pod &&
        !pod_server_open(&placement->pod_server, &placement->admin_address, setup, error))
        return false;
    *takeover = (struct takeover){.supervisor = supervisor, .is_forced = arguments->take_over};
    if (!listen_options_open(&placement->listening, takeover, error))
        return false;
    if (arguments->admin)
        setup->admin = takeover_listen(takeover, ROLE_ADMIN, &placement->admin_address, error);
    return !arguments->admin || setup->admin >= 0;
}

static int serve_with(struct supervisor *supervisor, struct placement *placement,
                      const struct arguments *arguments, const struct unit_source *source)
{
    const struct serve_options options = {source, arguments->export, arguments->sealed,
                                          placement->drain_ms, &placement->takeover};
    struct error error;
    int status = EXIT_SUCCESS;

    print_line(PRINT_DETAIL, "the audit log is %s", supervisor->audit_path);
    if (!supervisor_waive(supervisor, buf_slice(&placement->waivers), &error) ||
        (arguments->export &&
         !export_write(arguments->export, supervisor->authority, supervisor->tenant, &error)) ||
        !placement_open(placement, arguments, supervisor, &error) ||
        !serve_until_stopped(supervisor, &options, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        status = EXIT_FAILURE;
    }
    fd_close(&supervisor->setup.proxy_port.listener);
    fd_close(&supervisor->setup.admin);
    gate_ports_close(&supervisor->setup);
    counters_print(supervisor->counters);
    if (supervisor->counters->by_cut[CUT_BY_SHUTDOWN])
        print_line(PRINT_NOTICE, "%" PRIu64 " cut, as they were still under way",
                   supervisor->counters->by_cut[CUT_BY_SHUTDOWN]);
    if (!supervisor_seal(supervisor, status, PRINT_NOTICE, &error)) {
        print_line(PRINT_ERROR, "the audit log is not sealed: %s", error.text);
        status = EXIT_FAILURE;
    }
    return status;
}

static int serve(const struct arguments *arguments)
{
    CLEANUP(placement_free) struct placement placement = {0};
    AUTO_TENANT struct tenant *first = NULL;
    CLEANUP(supervisor_free) struct supervisor supervisor = {0};
    struct error error;
    unsigned ask_timeout_ms = 0;
    AUTO_FREE char *state = state_folder(arguments, &error);
    struct policy_options policy = arguments->policy;
    struct unit_source source = {
        .options = &policy,
        .identity_folder = arguments->identity ? arguments->identity : state,
        .store_password_file = arguments->store.password_file,
    };

    policy.has_no_ssh_agent = true;
    if (!state || !ask_timeout(arguments, &ask_timeout_ms, &error) ||
        !read_time("--drain", arguments->drain, DRAIN_MS, &placement.drain_ms, &error) ||
        !read_labels(arguments, &placement.labels, &error) ||
        !placement_check(&placement, arguments, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (!supervisor_begin(&supervisor, arguments->pod, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return EXIT_FAILURE;
    }
    if (!remote_prepare(&placement.remote, &arguments->remote, &error) ||
        (!remote_if_any(&placement.remote) &&
         !store_settings_read(&supervisor.setup.store, &arguments->store, &error)) ||
        !listen_options_check(&placement.listening, arguments, &source, &error) ||
        (arguments->export && !(export_check(arguments->export, state, &error) &&
                                export_check(arguments->export, source.identity_folder, &error))) ||
        !(first = units_load_all(&supervisor.units, &source, &error))) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }

    if (!arguments->policy_dir)
        print_repositories(first->policy);

    const struct supervisor_options options = {
        .state_folder = state,
        .identity_folder = source.identity_folder,
        .audit_path = arguments->audit,
        .ask_timeout_ms = ask_timeout_ms,
        .program = "serve",
        .keeps_authority = true,
        .names_run = arguments->listen || arguments->labels.count,
        .labels = buf_slice(&placement.labels),
        .keeps_budgets = true,
        .remote = remote_if_any(&placement.remote),
    };

    if (!lockdown_check(arguments->best_effort, &placement.waivers, &error) ||
        (arguments->ask_url && !ask_url_open(&placement.ask_url, source.identity_folder, &error)) ||
        !remote_fetch_config(&placement.remote, &arguments->remote, first, &error) ||
        !supervisor_open(&supervisor, STEAL(first), &options, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return EXIT_FAILURE;
    }
    if (arguments->ask_url)
        supervisor.questions.ask_url = &placement.ask_url;
    if (!arguments->sealed)
        units_watch_ca(&supervisor.units, &source);
    return serve_with(&supervisor, &placement, arguments, &source);
}

static const struct option_spec serve_option_specs[] = {
    {"gate", 0, OPTION_VALUE, ARGUMENT(gate), "PATH",
     "serve the container behind 'keymoat gate --socket PATH'"},
    {"publish", 0, OPTION_REPEATED, ARGUMENT(publish), "PORT",
     "with --gate: lead a port here to that container's; [[ADDRESS:]OUTER_PORT:]PORT"},
    {"pod", 0, OPTION_FLAG, ARGUMENT(pod), NULL,
     "confine the other containers of this pod (needs NET_ADMIN)"},
    {"admin", 0, OPTION_VALUE, ARGUMENT(admin), "ADDR",
     "serve /healthz, /readyz and /metrics on ADDRESS:PORT or a socket's path"},
    {"export", 0, OPTION_VALUE, ARGUMENT(export), "DIR",
     "write the CA, trust stores and variables that a workload needs here"},
    {"fixed-placeholders", 0, OPTION_FLAG, ARGUMENT(policy.fixes_placeholders), NULL,
     "use the placeholders that 'keymoat inject' writes, which depend on no key"},
    {"sealed", 0, OPTION_FLAG, ARGUMENT(sealed), NULL, "never reload the policy"},
    {"drain", 0, OPTION_VALUE, ARGUMENT(drain), "TIME",
     "how long what is under way may go on after SIGTERM (default: 10m)"},
    {"take-over", 0, OPTION_FLAG, ARGUMENT(take_over), NULL,
     "replace the gateway that has this address and state folder, whatever its arguments"},
    {"best-effort", 0, OPTION_FLAG, ARGUMENT(best_effort), NULL,
     "do without Landlock where the host lacks it, and say so"},
    {"ask-timeout", 0, OPTION_VALUE, ARGUMENT(ask_timeout), "TIME",
     "how long a request waits for an answer (default: 2m)"},
    {"ask-url", 0, OPTION_VALUE, ARGUMENT(ask_url), "URL",
     "post each question there, signed with ask.key, and take the reply as the answer"},
    {"audit", 0, OPTION_VALUE, ARGUMENT(audit), "FILE",
     "write the audit log here; - is standard output"},
    {"label", 0, OPTION_REPEATED, ARGUMENT(labels), "KEY=VALUE",
     "put this in each record of the log"},
    {"identity", 0, OPTION_VALUE, ARGUMENT(identity), "DIR",
     "folder for the CA and keys that replicas share (default: the state folder)"},
    {0},
};

const struct command command_serve = {
    .name = "serve",
    .operands = "",
    .summary = "Be the proxy for a container, a pod or remote sandboxes",
    .example = "keymoat serve -p ./policy.yaml --listen 127.0.0.1:3128",
    .options = {policy_option_specs, folder_option_specs, serve_option_specs,
                listening_option_specs, store_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = serve,
};
