#include "supervisor/workload_env.h"

#include <unistd.h>

#include "base/print.h"
#include "supervisor/env_omissions.h"

static const char *value_of(const char *variable)
{
    const char *equals = strchr(variable, '=');

    return equals ? equals + 1 : "";
}

bool environment_joins(struct slice name)
{
    return slice_equal(name, S("NODE_OPTIONS")) || slice_equal(name, S("JAVA_TOOL_OPTIONS"));
}

/* A user's list of options is appended to keymoat's. Any other variable that keymoat has set is
 * replaced only if `is_setting`. */
static void put(struct strings *variables, const char *variable, bool is_setting)
{
    struct slice name = variable_name(variable);
    char **known = variables_find(variables, name);
    bool joins = environment_joins(name);

    if (!known) {
        strings_add(variables, variable);
    } else if (joins || is_setting) {
        AUTO_FREE char *old = *known;

        *known = joins ? mem_format("%s %s", old, value_of(variable)) : mem_strdup(variable);
    }
}

static bool holds_bound_secret(const struct tenant *tenant, const char *variable)
{
    return keyring_withholds(tenant->keyring, variable) ||
           parent_proxies_withholds(&tenant->parent_proxies, variable);
}

static bool is_superseded(const struct sandbox_settings *settings, struct slice name)
{
    return variables_find(&settings->superseded, name) != NULL;
}

/* A search path steers nothing but the sandbox, to folders that it has anyway. */
static bool passes_in_part(const struct variable_rules *rules, const char *variable)
{
    struct slice name = variable_name(variable);

    return rules->mode != VARIABLES_STRICT && variable_is_search_path(name) &&
           !variable_looks_secret(name, slice_of(value_of(variable)));
}

static void inherit_one(struct strings *variables, const struct variable_rules *rules,
                        const char *variable, struct env_omissions *omissions)
{
    struct slice name = variable_name(variable);
    const char *objection = variables_refusal(rules, name, slice_of(value_of(variable)));
    AUTO_FREE char *part = objection && passes_in_part(rules, variable)
                               ? env_omissions_narrow(omissions, variable)
                               : NULL;

    if (part) {
        put(variables, part, false);
    } else if (objection) {
        print_line(PRINT_DETAIL, "%.*s is not passed in: %s", SLICE_ARG(name), objection);
        if (!passes_in_part(rules, variable))
            env_omissions_add_removed(omissions, variable, rules->mode);
    } else {
        if (!variables_find(variables, name))
            env_omissions_add_passed(omissions, variable);
        put(variables, variable, false);
    }
}

static void inherit(struct strings *variables, const struct tenant *tenant,
                    struct view_builder *builder)
{
    struct env_omissions omissions = {.builder = builder};
    CLEANUP(strings_free) struct strings placeholders = {0};
    const struct sandbox_settings *settings = &tenant->config->sandbox;

    keyring_list_variables(tenant->keyring, &placeholders);
    if (settings->variables.mode == VARIABLES_PASSTHROUGH)
        print_line(PRINT_ERROR,
                   "warning: the environment is passed through, with any secrets in it that "
                   "are not bound");

    for (char **variable = environ; *variable; variable++) {
        struct slice name = variable_name(*variable);

        if (variables_find(&placeholders, name))
            print_line(PRINT_DETAIL, "%.*s holds a placeholder", SLICE_ARG(name));
        else if (is_superseded(settings, name))
            print_line(PRINT_DETAIL,
                       "%.*s is not passed in: a file in the home or a credential stands in for it",
                       SLICE_ARG(name));
        else if (holds_bound_secret(tenant, *variable))
            print_line(PRINT_DETAIL, "%.*s is not passed in: it holds a bound secret",
                       SLICE_ARG(name));
        else if (!variables_find(&settings->variables.set, name))
            inherit_one(variables, &settings->variables, *variable, &omissions);
    }
    env_omissions_finish(&omissions);
}

/* libpq has no roots of its own. Once it is given some it verifies every server, even under
 * sslmode=require, so they are given only where keymoat answers for one. */
static void add_postgres_roots(struct strings *variables, const struct policy *policy)
{
    char **bundle = variables_find(variables, S("SSL_CERT_FILE"));
    AUTO_FREE char *variable = bundle ? mem_format("PGSSLROOTCERT=%s", value_of(*bundle)) : NULL;

    FOR_EACH (service, policy->services)
        FOR_EACH (host, (*service)->hosts)
            if (variable && host->endpoint.scheme == SCHEME_POSTGRES)
                put(variables, variable, false);
}

bool environment_declare(struct strings *variables, const struct tenant *tenant,
                         struct error *error)
{
    CLEANUP(strings_free) struct strings placeholders = {0};

    keyring_list_variables(tenant->keyring, &placeholders);
    add_postgres_roots(variables, tenant->policy);
    FOR_EACH (variable, tenant->config->sandbox.variables.set) {
        struct slice name = variable_name(*variable);
        AUTO_BUF struct buf filled = {0};
        bool is_filled;

        if (!home_file_fill_in_variable(&filled, *variable, &placeholders, &is_filled))
            continue;
        if ((!is_filled && variables_find(&placeholders, name)) ||
            holds_bound_secret(tenant, *variable + (is_filled ? name.len : 0)))
            return error_set(error,
                             "%.*s cannot be set: it belongs to a credential, or its value holds a "
                             "bound secret. Leave it out of --env and 'env'",
                             SLICE_ARG(name));
        put(variables, buf_string(&filled), true);
    }
    FOR_EACH (variable, placeholders)
        put(variables, *variable, true);
    return true;
}

bool environment_complete(struct strings *variables, const struct supervisor *supervisor,
                          struct view_builder *builder, struct error *error)
{
    if (!environment_declare(variables, supervisor->tenant, error))
        return false;
    inherit(variables, supervisor->tenant, builder);
    return true;
}
