/* keymoat login: an agent's own login, for every project.
 *
 * It is an ordinary run in an empty folder, which is a project of its own and is not shown the
 * shared login. Only once it has ended does the login that it made become the shared one. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/erase.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/logins.h"
#include "home/file_access.h"
#include "run/run.h"

#define HOME_NAME "login"

struct attempt {
    char *state;
    char *folder, *store; /* both temporary */
    struct logins logins; /* borrowed from `kept` */
    struct config *kept;  /* the run takes its own copy */
};

static void attempt_free(struct attempt *attempt)
{
    struct error error;

    if ((attempt->store && !erase_tree(attempt->store, &error)) ||
        (attempt->folder && !erase_tree(attempt->folder, &error)))
        print_line(PRINT_ERROR, "%s", error.text);
    free(attempt->state);
    free(attempt->folder);
    free(attempt->store);
    logins_free(&attempt->logins);
    config_free(attempt->kept);
}

/* A folder that has a store is a project, whatever repository is above it. */
static bool enter_empty_folder(struct attempt *attempt, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *folder =
        mem_format("%s/keymoat-login-XXXXXX", parent && parent[0] == '/' ? parent : "/tmp");
    AUTO_FREE char *state = attempt->state;
    struct folder_id id;

    attempt->state = NULL;
    if (!file_make_folders(state, error))
        return false;
    if (!(attempt->state = path_real(state)))
        return error_errno(error, "cannot open %s", state);
    if (!mkdtemp(folder))
        return error_set(error, "cannot create %s: %m; set TMPDIR to a folder of yours", folder);
    attempt->folder = STEAL(folder);
    if (!folder_identify(attempt->folder, &id) || chdir(attempt->folder) != 0)
        return error_errno(error, "cannot enter %s", attempt->folder);
    attempt->store = mem_format("%s/projects/%s", attempt->state, id.text);
    return file_make_folders(attempt->store, error);
}

static bool has_login(const struct service *service)
{
    FOR_EACH (credential, service->credentials)
        if (credential->type == CREDENTIAL_LOGIN)
            return true;
    return false;
}

/* While a key's variable is set, the service uses the key and refuses a login. */
static void unset_key_variables(const struct service *service)
{
    FOR_EACH (credential, service->credentials) {
        FOR_EACH (source, credential->sources) {
            if (!credential->optional || source->kind != SOURCE_ENV || !getenv(source->name))
                continue;
            print_line(PRINT_NOTICE, "%s is set, and while it is, a run uses it and not the login",
                       source->name);
            unsetenv(source->name);
        }
    }
}

static void restrict_for_login(struct config *config)
{
    FOR_EACH (service, config->policy->services)
        if (has_login(*service))
            unset_key_variables(*service);
    FOR_EACH (rule, config->sandbox.fs.allow)
        free(rule->path);
    config->sandbox.fs.allow.count = 0;
}

static cJSON *read_files(const struct attempt *attempt)
{
    CLEANUP(home_free)
    struct home home = {.folder = mem_format("%s/" HOMES_FOLDER "/" HOME_NAME, attempt->store)};
    cJSON *files = json_new_object();

    home.fd = open(home.folder, O_PATH | O_CLOEXEC);
    FOR_EACH (name, attempt->kept->sandbox.agents.files) {
        AUTO_BUF struct buf text = {0};

        if (home_access_read(&home, *name, TOKEN_STORE_MAX, &text))
            json_set_text(files, *name, buf_string(&text));
    }
    return files;
}

/* A workload may have made one of the others, and it would come back when this one ends. */
static bool share(const struct attempt *attempt, const struct credential *login,
                  struct error *error)
{
    CLEANUP(strings_free) struct strings places = {0};
    AUTO_SECRET_JSON cJSON *files = read_files(attempt);
    bool was_there;

    if (!login_store_share(attempt->store, attempt->state, login, files, error))
        return false;
    print_line(PRINT_NOTICE, "%s: this login now serves every project", login->env);
    login_store_list_own(attempt->state, &places);
    FOR_EACH (place, places) {
        if (!login_store_forget(*place, login, &was_there, error))
            return false;

        AUTO_FREE char *owner = was_there ? logins_describe_place(*place) : NULL;

        if (owner)
            print_line(PRINT_NOTICE, "%s: it replaces the login of %s", login->env, owner);
    }
    return true;
}

/* Some agents have to be interrupted once they have logged in, so the status says little. */
static int finish_login(const struct attempt *attempt, int status)
{
    bool is_made = false;
    struct error error;

    FOR_EACH (login, attempt->logins) {
        if (!login_store_has(attempt->store, *login))
            continue;
        if (!share(attempt, *login, &error)) {
            print_line(PRINT_ERROR, "%s", error.text);
            return STATUS_RUN_FAILED;
        }
        is_made = true;
    }
    if (is_made)
        return EXIT_SUCCESS;
    print_line(PRINT_ERROR, "no login was made, so nothing has changed");
    return status ? status : EXIT_FAILURE;
}

static bool is_usable(const struct attempt *attempt, const struct arguments *arguments,
                      struct error *error)
{
    const struct agents *agents = &attempt->kept->sandbox.agents;

    if (!attempt->logins.count)
        return error_set(error, "name a policy that has a login, as in '%s'",
                         command_login.example);
    if (agents->names.count > 1)
        return error_set(error, "log in to one agent at a time, not to both %s and %s",
                         agents->names.items[0], agents->names.items[1]);
    return arguments->operands.count || agents->login.count ||
           error_set(error, "the policy has no 'agent.login'; name the command after '--'");
}

static void free_sandbox(struct sandbox **sandbox)
{
    sandbox_free(*sandbox);
}

/* The vendor sends the browser to this very port, so no other will do. */
static bool publish_login_port(struct forwarded_ports *ports, uint16_t port, struct error *error)
{
    AUTO_FREE char *text = mem_format("%u", port);

    return !port || published_ports_publish(ports, "--publish", text, error) ||
           error_set(error,
                     "the browser must return to port %u, but keymoat cannot listen there: %s. End "
                     "any other login that is waiting, or name a command that needs no port after "
                     "'--'",
                     port, strerror(errno));
}

static int run(const struct attempt *attempt, const struct arguments *arguments,
               struct config **config)
{
    CLEANUP(strings_free) struct strings command = {0};
    CLEANUP(supervisor_free) struct supervisor supervisor = {0};
    AUTO_TENANT struct tenant *tenant = NULL;
    CLEANUP(forwarded_ports_close) struct forwarded_ports ports = {0};
    struct resource_limits limits = (*config)->sandbox.limits;
    struct error error;

    FOR_EACH (word, arguments->operands)
        strings_add(&command, *word);
    FOR_EACH (word, (*config)->sandbox.agents.login)
        if (!arguments->operands.count)
            strings_add(&command, *word);
    VEC_PUSH(command, NULL);
    restrict_for_login(*config);

    CLEANUP(free_sandbox) struct sandbox *sandbox = NULL;
    bool is_ready = (sandbox = sandbox_new(&error)) &&
                    supervisor_begin(&supervisor, false, &error) &&
                    (tenant = tenant_resolve(STEAL(*config), attempt->state, NULL, &error));

    FOR_EACH (text, arguments->publish)
        is_ready = is_ready && published_ports_publish(&ports, "--publish", *text, &error);
    if (is_ready && !arguments->operands.count && !arguments->publish.count)
        is_ready = publish_login_port(&ports, attempt->kept->sandbox.agents.login_port, &error);
    if (!is_ready) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_RUN_FAILED;
    }
    return run_sandboxed(&supervisor, STEAL(tenant),
                         &(struct supervisor_options){
                             .state_folder = attempt->state,
                             .identity_folder = attempt->state,
                             .ask_timeout_ms = ASK_MS,
                             .program = command.items[0],
                             .home = HOME_NAME,
                             .is_login = true,
                         },
                         &(struct run_options){
                             .sandbox = sandbox,
                             .command = command.items,
                             .limits = limits,
                             .ports = &ports,
                             .best_effort = arguments->best_effort,
                         });
}

static int log_in(const struct arguments *arguments)
{
    CLEANUP(attempt_free) struct attempt attempt = {0};
    AUTO_CONFIG struct config *config = NULL;
    struct error error;

    if (!fill_closed_descriptors())
        return STATUS_RUN_FAILED;
    if (!(attempt.kept = config_load(&arguments->policy, &error)) ||
        !(config = config_load(&arguments->policy, &error))) {
        print_located(error.text);
        return STATUS_RUN_FAILED;
    }
    attempt.logins = logins_of(attempt.kept->policy);
    if (!is_usable(&attempt, arguments, &error) ||
        !(attempt.state = state_folder(arguments, &error)) ||
        !enter_empty_folder(&attempt, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_RUN_FAILED;
    }
    return finish_login(&attempt, run(&attempt, arguments, &config));
}

static const struct option_spec login_option_specs[] = {
    {"publish", 0, OPTION_REPEATED, ARGUMENT(publish), "PORT",
     "let a browser on the host reach this port inside, to finish the login"},
    {"best-effort", 0, OPTION_FLAG, ARGUMENT(best_effort), NULL,
     "do without Landlock or limits where the host lacks them, and say so"},
    {0},
};

const struct command command_login = {
    .name = "login",
    .operands = "[-- COMMAND [ARGUMENT...]]",
    .summary = "Log in to an agent's account, once for every project",
    .example = "keymoat login -p claude-code",
    .options = {policy_option_specs, login_option_specs, state_option_specs},
    .wraps_command = true,
    .usage_status = STATUS_RUN_FAILED,
    .run = log_in,
};
