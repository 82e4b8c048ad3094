/* keymoat env: the variables for a workload that something else starts. */
#include <stdio.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/tenant_options.h"
#include "policy/session_reference.h"
#include "sandbox/sandbox.h"
#include "supervisor/export_env.h"

static bool check_options(const struct arguments *arguments, struct error *error)
{
    if (arguments->operands.count)
        return error_set(error, "env runs no command; for that, use 'keymoat run'");
    if (arguments->shell + arguments->json + arguments->null > 1)
        return error_set(error, "give only one of --shell, --json and --null");
    if (arguments->export && arguments->export[0] != '/')
        return error_set(error, "--folder takes an absolute path, such as " SANDBOX_FOLDER);
    return true;
}

/* Of several -p files, the first is the one that `serve --export` writes out. */
static struct config *load(const struct arguments *arguments, struct error *error)
{
    CLEANUP(chosen_tenants_free) struct chosen_tenants tenants = {0};

    if (!chosen_tenants_find(&tenants, arguments, error))
        return NULL;
    if (!tenants.are_apart)
        return config_load(&arguments->policy, error);

    const struct chosen_tenant *first = tenants.all.items;

    if (tenants.all.count > 1 && !first->file) {
        error_set(error, "there are %zu tenants; choose one, as in --tenant %s", tenants.all.count,
                  first->name);
        return NULL;
    }
    if (tenants.all.count > 1)
        print_line(PRINT_NOTICE,
                   "these are for the policy %s; for another, add --tenant NAME, or for all as "
                   "one, --merge",
                   first->name);
    return chosen_tenants_load(&tenants, first, error);
}

static bool fill_in_session(const struct arguments *arguments, const struct policy *policy,
                            struct strings *variables, struct error *error)
{
    struct session_values session = {0};

    if (!read_session_for(arguments, policy, false, &session, error))
        return false;
    FOR_EACH (variable, *variables) {
        AUTO_BUF struct buf filled = {0};

        if (!session_fill_in(&filled, slice_of(*variable), &session, NULL))
            return error_set(error, "%s needs a session's value; give it with --set KEY=VALUE",
                             *variable);
        free(*variable);
        *variable = slice_dup(buf_slice(&filled));
    }
    return true;
}

/* The secrets are read as `serve` reads them: an optional one that is absent has no placeholder. */
static int print(const struct arguments *arguments)
{
    AUTO_TENANT struct tenant *tenant = NULL;
    struct config *config;
    CLEANUP(strings_free) struct strings variables = {0};
    AUTO_BUF struct buf out = {0};
    struct error error;
    AUTO_FREE char *identity =
        arguments->identity ? mem_strdup(arguments->identity) : state_folder(arguments, &error);

    if (!identity || !check_options(arguments, &error) || !(config = load(arguments, &error)) ||
        !(tenant = tenant_resolve(config, identity, NULL, &error)) ||
        !export_list_variables(tenant, arguments->export ? arguments->export : SANDBOX_FOLDER,
                               &variables, &error) ||
        !fill_in_session(arguments, tenant->policy, &variables, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    export_format(&out, &variables,
                  arguments->json    ? EXPORT_JSON
                  : arguments->shell ? EXPORT_SHELL
                  : arguments->null  ? EXPORT_NULL
                                     : EXPORT_DOTENV);
    fwrite(buf_string(&out), 1, buf_len(&out), stdout);
    return EXIT_SUCCESS;
}

static const struct option_spec env_option_specs[] = {
    {"shell", 0, OPTION_FLAG, ARGUMENT(shell), NULL, "print commands for a shell, not dotenv"},
    {"null", 0, OPTION_FLAG, ARGUMENT(null), NULL, "end each with a NUL byte, and quote nothing"},
    {"folder", 0, OPTION_VALUE, ARGUMENT(export), "DIR",
     "where the workload sees what serve exports (default: " SANDBOX_FOLDER ")"},
    {"identity", 0, OPTION_VALUE, ARGUMENT(identity), "DIR",
     "the folder that serve has for this (default: the state folder)"},
    {0},
};

const struct command command_env = {
    .name = "env",
    .operands = "",
    .summary = "Print the placeholders and trust variables for a workload of serve's",
    .example = "keymoat env -p ./policy.yaml > agent.env",
    .options = {policy_option_specs, folder_option_specs, tenant_option_specs, env_option_specs,
                session_option_specs, json_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = print,
};
