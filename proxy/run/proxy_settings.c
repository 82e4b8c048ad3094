#include "run/proxy_settings.h"

#include "base/file.h"
#include "base/path.h"
#include "run/home_variables.h"
#include "run/node_proxy.h"
#include "supervisor/export_env.h"
#include "supervisor/workload_env.h"

#define WGET_SETTINGS "wgetrc"

static void set(struct strings *variables, const char *name, const char *value)
{
    char **known = variables_find(variables, slice_of(name));

    if (known) {
        free(*known);
        *known = mem_format("%s=%s", name, value);
    } else {
        VEC_PUSH(*variables, mem_format("%s=%s", name, value));
    }
}

/* Java reads no variable but this one, and Maven heeds Java's settings only if it is told to. */
static void add_java(struct strings *variables, const struct endpoint *proxy)
{
    VEC_PUSH(*variables, mem_format("JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=%s -Dhttp.proxyPort=%u "
                                    "-Dhttps.proxyHost=%s -Dhttps.proxyPort=%u "
                                    "-Daether.connector.http.useSystemProperties=true",
                                    proxy->host.text, proxy->port, proxy->host.text, proxy->port));
}

/* An outer no_proxy is replaced too, since only the gateway can swap a placeholder. */
static void add_proxy(struct strings *variables, const struct endpoint *proxy)
{
    static const char *const names[] = {"http_proxy",  "HTTP_PROXY", "https_proxy",
                                        "HTTPS_PROXY", "all_proxy",  "ALL_PROXY"};
    AUTO_BUF struct buf url = {0};

    buf_add(&url, S("http://"));
    endpoint_add_authority(&url, proxy);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        set(variables, names[i], buf_string(&url));
    set(variables, "no_proxy", "localhost,127.0.0.1,::1");
    set(variables, "NO_PROXY", "localhost,127.0.0.1,::1");
    set(variables, "NODE_USE_ENV_PROXY", "1");
    add_java(variables, proxy);
}

/* A wget that is built with GnuTLS takes its roots from no variable. This file stands in for the
 * system's, and leaves the user's own in force. */
static bool write_wget_settings(const char *path, const char *folder, struct error *error)
{
    AUTO_BUF struct buf text = {0};

    if (!file_read("/etc/wgetrc", MIB, &text, error))
        buf_clear(&text);
    buf_format(&text, "\nca_certificate = %s/bundle.pem\n", folder);
    return file_replace(path, buf_slice(&text), 0644, error);
}

static bool find_proxy(int listener, struct endpoint *proxy, struct error *error)
{
    union socket_address bound = {0};
    struct address address;

    if (getsockname(listener, &bound.any, &(socklen_t){sizeof(bound)}) != 0 ||
        !address_from_socket(&bound.any, &address, &proxy->port))
        return error_errno(error, "cannot tell which port the proxy has");
    proxy->host = hostname_of_address(&address);
    return true;
}

void proxy_settings_add(struct tenant *tenant, const char *folder, const struct endpoint *proxy)
{
    struct strings *settings = &tenant->config->sandbox.variables.set;
    AUTO_FREE char *wget = mem_format("%s/" WGET_SETTINGS, folder);

    add_proxy(settings, proxy);
    set(settings, "SYSTEM_WGETRC", wget);
}

bool proxy_settings_export(const char *folder, int listener, const struct remote *remote,
                           struct tenant *tenant, struct strings *variables, struct error *error)
{
    struct endpoint proxy = {.scheme = SCHEME_TCP};

    if (!find_proxy(listener, &proxy, error))
        return false;

    AUTO_FREE char *wget = mem_format("%s/" WGET_SETTINGS, folder);
    struct authority *authority = remote_authority(remote);

    proxy_settings_add(tenant, folder, &proxy);

    bool is_written = write_wget_settings(wget, folder, error) && node_proxy_write(folder, error) &&
                      export_write(folder, authority, tenant, error) &&
                      export_list_variables(tenant, folder, variables, error);

    authority_free(authority);
    return is_written;
}

/* A preset sets it for the sake of a sandbox, and it lifts a protection of the agent's own. */
static bool needs_sandbox(const char *variable)
{
    return slice_equal(variable_name(variable), S("GEMINI_CLI_TRUST_WORKSPACE"));
}

void proxy_settings_apply(const char *folder, const struct strings *variables,
                          const struct tenant *tenant, struct strings *left_out)
{
    /* A profile would outrank the placeholders. The others lead to the user's own settings. */
    FOR_EACH (name, tenant->config->sandbox.superseded)
        if (slice_starts(slice_of(*name), S("AWS_")))
            unsetenv(*name);
    home_variables_apply(tenant, left_out);
    FOR_EACH (variable, *variables) {
        if (needs_sandbox(*variable))
            continue;

        AUTO_FREE char *name = slice_dup(variable_name(*variable));
        const char *value = *variable + strlen(name) + 1, *outer = getenv(name);
        AUTO_FREE char *joined =
            outer && environment_joins(slice_of(name)) ? mem_format("%s %s", outer, value) : NULL;

        if (setenv(name, joined ? joined : value, true) != 0)
            mem_fail();
    }
    node_proxy_apply(folder);
}
