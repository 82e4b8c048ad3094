#include "redact/variables.h"

#include "redact/secret_names.h"
#include "redact/secret_values.h"

/* These lists are for name_is_in(). */

static const char basic[] = "PATH HOME USER SHELL LANG LC_* TERM TMPDIR TMP TEMP";

/* No proxy can be reached from inside, and its URL may hold a password. */
static const char proxies[] =
    "ALL_PROXY FTP_PROXY GRPC_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY NPM_CONFIG_PROXY "
    "NPM_CONFIG_HTTPS_PROXY PIP_PROXY CARGO_HTTP_PROXY YARN_HTTP_PROXY YARN_HTTPS_PROXY";

static const char steering[] =
    "LD_* DYLD_* GCONV_PATH GLIBC_TUNABLES LOCPATH NLSPATH HOSTALIASES RES_OPTIONS LOCALDOMAIN "
    "OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES SSLKEYLOGFILE "
    "BASH_ENV BASH_FUNC_* BASHOPTS ENV IFS PROMPT_COMMAND PS4 SHELLOPTS ZDOTDIR "
    "PYTHONHOME PYTHONINSPECT PYTHONPATH PYTHONSTARTUP PYTHONUSERBASE NODE_OPTIONS NODE_PATH "
    "NODE_TLS_REJECT_UNAUTHORIZED PERL5DB PERL5LIB PERL5OPT PERLLIB RUBYLIB RUBYOPT CLASSPATH "
    "JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS DOTNET_STARTUP_HOOKS RUSTC_WRAPPER "
    "GIT_ASKPASS GIT_CONFIG* GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND GIT_SSH "
    "GIT_SSH_COMMAND SSH_ASKPASS SUDO_ASKPASS";

/* Those of the above that list where code is looked for. */
static const char search_paths[] =
    "LD_LIBRARY_PATH LOCPATH PYTHONPATH NODE_PATH PERL5LIB PERLLIB RUBYLIB CLASSPATH";

/* Without these, a program may do something else and not fail. The second half choose versions. */
static const char consequential[] =
    "LD_PRELOAD GLIBC_TUNABLES OPENSSL_CONF OPENSSL_MODULES PYTHONHOME PYTHONUSERBASE NODE_OPTIONS "
    "PERL5OPT RUBYOPT JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS DOTNET_STARTUP_HOOKS "
    "RUSTC_WRAPPER "
    "ASDF_* MISE_* PYENV_* RBENV_* NODENV_* GOENV_* JENV_* RUSTUP_* GOROOT GOTOOLCHAIN JAVA_HOME "
    "UV_PYTHON* VOLTA_HOME";

static const char host_services[] = "SSH_AUTH_SOCK SSH_AGENT_PID GPG_AGENT_INFO DBUS_* DISPLAY "
                                    "WAYLAND_DISPLAY XAUTHORITY DOCKER_HOST XDG_RUNTIME_DIR";

/* These hold earlier or later values of other variables, so that a tool can put them back. The
 * whole of each tool's state goes, since a part of it would mislead that tool inside. */
static const char stores[] =
    "DIRENV_DIFF DIRENV_WATCHES DIRENV_DIR DIRENV_FILE DIRENV_BACKUP __MISE_* __RTX_* "
    "__shadowenv_data __FNOX_* _DEVENV_DIFF _FLOX_HOOK_* HERMIT_ENV_OPS __CONDA_SHLVL_* "
    "__LMOD_STACK_* __MODULES_PUSHENV_* VSCODE_ENV_* DOTENV_VAULT*";

static bool counts_tokens(struct slice name, struct slice value)
{
    uint64_t count;

    while (name.len && !slice_starts_nocase(name, S("TOKENS")))
        slice_take(&name, 1);
    return name.len && slice_to_number(value, UINT32_MAX, &count);
}

static bool has_secret_name(struct slice name, struct slice value)
{
    enum secret_name secrecy = secret_name_judge(name);

    if (name_is_in("PWD XDG_SESSION_* DESKTOP_SESSION TERM_SESSION_ID", name))
        return false;
    if (secrecy <= SECRET_NAME_MAYBE && counts_tokens(name, value)) /* a model's limit */
        return false;
    return secrecy || secret_name_has_headers(name, value);
}

static bool stores_variables(struct slice name, struct slice value)
{
    return name_is_in(stores, name) || value_is_packed(value);
}

bool variable_looks_secret(struct slice name, struct slice value)
{
    return !name_is_in(host_services, name) &&
           (has_secret_name(name, value) || value_holds_secret(value));
}

const char *variables_refusal(const struct variable_rules *rules, struct slice name,
                              struct slice value)
{
    if (name_is_in(proxies, name))
        return "it names a proxy";
    FOR_EACH (pattern, rules->allow)
        if (name_is_in(*pattern, name))
            return NULL;
    /* Such a variable could hold a bound secret, in a form that no search would find. */
    if (stores_variables(name, value))
        return "it stores other variables";
    if (rules->mode == VARIABLES_PASSTHROUGH || name_is_in(basic, name))
        return NULL;
    if (rules->mode == VARIABLES_STRICT)
        return "the mode is strict";
    if (name_is_in(steering, name))
        return "it steers what programs run";
    if (name_is_in(host_services, name))
        return "it names a service that is out of reach";
    if (has_secret_name(name, value))
        return "its name is that of a secret";
    return value_holds_secret(value) ? "its value looks like a secret" : NULL;
}

bool variable_is_search_path(struct slice name)
{
    return name_is_in(search_paths, name);
}

bool variable_is_consequential(struct slice name)
{
    return name_is_in(consequential, name) || variable_is_search_path(name);
}

struct slice variable_name(const char *variable)
{
    struct slice rest = slice_of(variable), name;

    slice_split(&rest, '=', &name);
    return name;
}

char **variables_find(const struct strings *variables, struct slice name)
{
    FOR_EACH (variable, *variables)
        if (slice_equal(variable_name(*variable), name))
            return variable;
    return NULL;
}
