/* keymoat connect: a way to a gateway that needs no privilege, and confines nothing. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/erase.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "net/listen.h"
#include "net/socket_table.h"
#include "run/forwarder.h"
#include "run/proxy_settings.h"
#include "sandbox/exec_command.h"
#include "supervisor/export_env.h"
#include "supervisor/signals.h"

struct connector {
    struct listen_address address, admin_address;
    struct remote remote;
    struct tenant *tenant;
    char *folder; /* of the exported files; or NULL */
    struct strings variables;
    struct forwarder_options forwarder;
};

static void connector_free(struct connector *connector)
{
    remote_free(&connector->remote);
    tenant_free(connector->tenant);
    free(connector->folder);
    strings_free(&connector->variables);
    fd_close(&connector->forwarder.listener);
    fd_close(&connector->forwarder.admin);
}

static bool check_listen(const char *text, struct listen_address *address, struct error *error)
{
    const struct address loopback = address_loopback(AF_INET);

    if (!text) {
        address->text = "loopback";
        address->size = address_to_socket(&loopback, 0, &address->ip);
        return true;
    }
    return listen_address_parse(text, address, error) &&
           ((listen_address_is_local(address) && address->ip.any.sa_family != AF_UNIX) ||
            error_set(error, "whoever reaches --listen spends the token, so it takes a port on "
                             "loopback, such as 127.0.0.1:3128"));
}

static bool check_options(struct connector *connector, const struct arguments *arguments,
                          struct error *error)
{
    if (!arguments->remote.urls.count)
        return error_set(error, "name the gateway, as in: %s", command_connect.example);
    if (!arguments->operands.count && !arguments->listen)
        return error_set(error, "name a command to run, or serve on a port with --listen "
                                "127.0.0.1:3128");
    if (arguments->export && !*arguments->export)
        return error_set(error, "--export takes a folder, such as /run/keymoat");
    return read_time("--drain", arguments->drain, DRAIN_MS, &connector->forwarder.drain_ms,
                     error) &&
           check_listen(arguments->listen, &connector->address, error) &&
           (!arguments->admin ||
            listen_address_parse(arguments->admin, &connector->admin_address, error)) &&
           remote_prepare(&connector->remote, &arguments->remote, error);
}

/* An empty policy still yields this machine's resolver and parent proxy. */
static bool ask_gateway(struct connector *connector, const struct arguments *arguments,
                        struct error *error)
{
    struct config *config = config_load(&(struct policy_options){0}, error);

    return config && (connector->tenant = tenant_resolve(config, NULL, NULL, error)) &&
           remote_fetch_config(&connector->remote, &arguments->remote, connector->tenant, error);
}

/* The admin socket comes last: once it answers, all the rest is in place. */
static bool open_sockets(struct connector *connector, const struct arguments *arguments,
                         struct error *error)
{
    struct forwarder_options *forwarder = &connector->forwarder;

    if (arguments->export && !(connector->folder = export_make_folder(arguments->export, error)))
        return false;
    forwarder->remote = &connector->remote;
    forwarder->tenant = connector->tenant;
    forwarder->serves_any_user = arguments->any_user;
    if ((forwarder->listener = listen_on(&connector->address, error)) < 0)
        return false;
    if (!arguments->any_user && !socket_table_check(forwarder->listener, error))
        return error_set(error,
                         "cannot keep other users from the proxy: %s; if none is to be kept out, "
                         "add --any-user",
                         error->text);
    return (!connector->folder ||
            proxy_settings_export(connector->folder, forwarder->listener, &connector->remote,
                                  connector->tenant, &connector->variables, error)) &&
           (!arguments->admin ||
            (forwarder->admin = listen_on(&connector->admin_address, error)) >= 0);
}

static void say_who_confines(void)
{
    print_line(PRINT_NOTICE, "connect confines nothing: this machine's firewall, or its "
                             "provider's, must allow only the gateway");
}

static bool serve_alone(struct connector *connector, const struct arguments *arguments,
                        struct error *error)
{
    signals_defer_stop();
    if (!open_sockets(connector, arguments, error))
        return false;
    say_who_confines();
    print_line(PRINT_NOTICE, "listening on %s", connector->address.text);
    print_never_wait();
    return forwarder_serve(&connector->forwarder, error);
}

/* It lets go of all that it shares with the command, so that no pipe stays open for its sake. */
static _Noreturn void be_forwarder(struct connector *connector, const char *temporary)
{
    struct descriptors kept = {0};
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct error error;

    VEC_PUSH(kept, connector->forwarder.listener);
    VEC_PUSH(kept, connector->forwarder.admin);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (!print_is_shown(PRINT_DETAIL))
        dup2(null, STDERR_FILENO);
    fd_close_others(&kept);
    print_never_wait();
    (void)!chdir("/");
    if (!forwarder_serve(&connector->forwarder, &error))
        print_line(PRINT_ERROR, "%s", error.text);
    if (temporary)
        (void)!erase_tree(temporary, &error);
    _exit(EXIT_SUCCESS);
}

/* The command is to take this very process, with its id, signals and terminal. So the forwarder is
 * a grandchild in a session of its own, which neither wait() nor Ctrl-C finds. */
static bool start_forwarder(struct connector *connector, const char *temporary, struct error *error)
{
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int status = -1;

    connector->forwarder.command = getpid();

    pid_t child = fork();

    if (child == 0) {
        signals_block_all();
        setsid();
        if ((child = fork()) == 0)
            be_forwarder(connector, temporary);
        _exit(child < 0 ? errno : 0);
    }
    if (child > 0 && waitpid(child, &status, 0) == child)
        errno = WEXITSTATUS(status);
    signal(SIGCHLD, on_child);
    return status == 0 || error_errno(error, "cannot start the forwarder");
}

static char *make_temporary_folder(bool is_public, struct error *error)
{
    const char *base = getenv("TMPDIR");
    AUTO_FREE char *path =
        mem_format("%s/keymoat-connect-XXXXXX", base && *base == '/' ? base : "/tmp");

    if (mkdtemp(path) && (!is_public || chmod(path, 0755) == 0))
        return STEAL(path);
    error_errno(error, "cannot make %s", path);
    error_set(error, "%s; name a folder for the CA with --export or TMPDIR", error->text);
    return NULL;
}

static void prepare_command(const struct connector *connector, const char *command)
{
    CLEANUP(strings_free) struct strings left_out = {0};
    AUTO_BUF struct buf names = {0};

    proxy_settings_apply(connector->folder, &connector->variables, connector->tenant, &left_out);
    FOR_EACH (name, left_out)
        buf_format(&names, "%s~/%s", buf_len(&names) ? ", " : "", *name);
    if (left_out.count && !slice_ends(slice_of(command), S("/enter")))
        print_line(PRINT_NOTICE,
                   "your home does not get the policy's %s; in a container or VM that is the "
                   "sandbox, write them with: --export DIR -- DIR/enter COMMAND",
                   buf_string(&names));
}

/* Returns only if it fails. */
static void become_command(struct connector *connector, const struct arguments *arguments,
                           struct error *error)
{
    const char *temporary = NULL;
    struct error ignored;

    if (!arguments->export &&
        !(temporary = connector->folder = make_temporary_folder(arguments->any_user, error)))
        return;
    if (open_sockets(connector, arguments, error) && start_forwarder(connector, temporary, error)) {
        say_who_confines();
        prepare_command(connector, arguments->operands.items[0]);
        exec_or_exit(arguments->operands.items);
    }
    if (temporary)
        (void)!erase_tree(temporary, &ignored);
}

static int connect_to_gateway(const struct arguments *arguments)
{
    CLEANUP(connector_free)
    struct connector connector = {.forwarder = {.listener = -1, .admin = -1}};
    bool has_command = arguments->operands.count;
    struct error error = {"cannot open /dev/null"};
    bool is_valid = fill_closed_descriptors() && check_options(&connector, arguments, &error);

    if (is_valid && ask_gateway(&connector, arguments, &error)) {
        if (has_command)
            become_command(&connector, arguments, &error);
        else if (serve_alone(&connector, arguments, &error))
            return EXIT_SUCCESS;
    }
    print_line(PRINT_ERROR, "%s", error.text);
    return has_command ? STATUS_RUN_FAILED : is_valid ? EXIT_FAILURE : STATUS_USAGE;
}

static const struct option_spec connect_option_specs[] = {
    {"listen", 0, OPTION_VALUE, ARGUMENT(listen), "ADDR",
     "the proxy's ADDRESS:PORT on loopback (default, with a command: a free port)"},
    {"any-user", 0, OPTION_FLAG, ARGUMENT(any_user), NULL,
     "serve every user of this machine or pod, and not only this one"},
    {"export", 0, OPTION_VALUE, ARGUMENT(export), "DIR",
     "write the CA and variables that a workload needs here"},
    {"admin", 0, OPTION_VALUE, ARGUMENT(admin), "ADDR", "answer 'keymoat probe' here"},
    {"drain", 0, OPTION_VALUE, ARGUMENT(drain), "TIME",
     "how long connections may go on after SIGTERM, or the command's end (default: 10m)"},
    {0},
};

const struct command command_connect = {
    .name = "connect",
    .operands = "[-- COMMAND [ARGUMENT...]]",
    .summary = "Lead a command to a gateway, with no privilege and no sandbox",
    .example = "keymoat connect --remote https://gateway.example.com:3128 -- ./agent",
    .options = {remote_option_specs, connect_option_specs},
    .wraps_command = true,
    .usage_status = STATUS_RUN_FAILED,
    .run = connect_to_gateway,
};
