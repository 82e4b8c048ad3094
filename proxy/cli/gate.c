/* keymoat gate: own a container's network, and bring all its traffic to a server elsewhere. It
 * holds no policy and no secret. */
#include "netns/gate.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/command.h"
#include "confine/privilege.h"
#include "frontend/gate_client.h"
#include "net/socket_mark.h"
#include "netns/pod.h"
#include "supervisor/gate_server.h"
#include "supervisor/signals.h"

static bool lend_listeners(const struct listen_address *address, struct error *error)
{
    signals_defer_stop();
    if (!gate_check_isolation(error))
        return false;

    CLEANUP(listeners_close) struct listeners listeners;
    AUTO_CLOSE int socket =
        gate_confine(&listeners, error) ? gate_server_listen(address, error) : -1;

    return socket >= 0 && privilege_drop_capabilities(error) &&
           gate_server_serve(socket, &listeners, error);
}

static bool check_options(const struct arguments *arguments, struct listen_address *address,
                          struct error *error)
{
    if (arguments->operands.count)
        return error_set(error, "gate runs no command: start that in a container which joins the "
                                "gate's network");
    if (arguments->remote.urls.count)
        return arguments->gate ? error_set(error, "give --socket or --remote, not both")
                               : pod_check("gate --remote", error);
    if (arguments->export || arguments->admin || arguments->audit || arguments->state ||
        arguments->drain || arguments->best_effort || arguments->remote.token_file ||
        arguments->remote.ca_file)
        return error_set(error, "all options but --socket need --remote");
    if (!arguments->gate)
        return error_set(error, "say where the server is to connect: %s", command_gate.example);
    return gate_client_parse(arguments->gate, address, error);
}

/* With --remote: act as a pod's sidecar that has no policy of its own. */
static int forward(const struct arguments *arguments)
{
    struct arguments pod_server = *arguments;

    pod_server.pod = pod_server.sealed = true;
    socket_mark_require(); /* an earlier gate's rules may be in force already */
    return command_serve.run(&pod_server);
}

static int gate(const struct arguments *arguments)
{
    struct listen_address address;
    struct error error;

    if (!check_options(arguments, &address, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (arguments->remote.urls.count)
        return forward(arguments);
    if (!lend_listeners(&address, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static const struct option_spec gate_option_specs[] = {
    {"socket", 0, OPTION_VALUE, ARGUMENT(gate), "PATH",
     "wait here for 'keymoat serve --gate PATH'"},
    {"export", 0, OPTION_VALUE, ARGUMENT(export), "DIR",
     "with --remote: write the CA and variables that a workload needs here"},
    {"admin", 0, OPTION_VALUE, ARGUMENT(admin), "ADDR",
     "with --remote: answer 'keymoat probe' here"},
    {"audit", 0, OPTION_VALUE, ARGUMENT(audit), "FILE",
     "with --remote: log what fails to reach the gateway here; - is standard output"},
    {"drain", 0, OPTION_VALUE, ARGUMENT(drain), "TIME",
     "with --remote: how long what is under way may go on after SIGTERM (default: 10m)"},
    {"best-effort", 0, OPTION_FLAG, ARGUMENT(best_effort), NULL,
     "with --remote: do without Landlock where the host lacks it, and say so"},
    {0},
};

const struct command command_gate = {
    .name = "gate",
    .operands = "",
    .summary = "Be the network of a container, and bring its traffic to a server",
    .example = "keymoat gate --socket /run/gate/socket",
    .options = {gate_option_specs, remote_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = gate,
};
