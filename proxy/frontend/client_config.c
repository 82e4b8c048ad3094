#include "frontend/client_config.h"

#include "base/escape.h"
#include "config/schema.h"
#include "policy/session_reference.h"
#include "json/cjson.h"
#include "json/writer.h"

enum {
    CLIENT_CONFIG_FORMAT = 1
};

static void list_variables(struct strings *variables, const struct tenant *tenant)
{
    keyring_list_variables(tenant->keyring, variables);
    FOR_EACH (variable, tenant->config->sandbox.variables.set) {
        AUTO_BUF struct buf filled = {0};
        bool is_filled;

        if (home_file_fill_in_variable(&filled, *variable, variables, &is_filled) &&
            !keyring_withholds(tenant->keyring,
                               *variable + (is_filled ? variable_name(*variable).len : 0)) &&
            !parent_proxies_withholds(&tenant->parent_proxies, *variable))
            strings_add(variables, buf_string(&filled));
    }
}

static void add_exports(struct buf *out, const struct tenant *tenant)
{
    CLEANUP(strings_free) struct strings variables = {0};

    list_variables(&variables, tenant);
    FOR_EACH (variable, variables) {
        struct slice name = variable_name(*variable);

        buf_format(out, "export %.*s=", SLICE_ARG(name));
        escape_shell_word(out, slice_of(*variable + name.len + 1));
        buf_add_byte(out, '\n');
    }
}

static void add_home_files(struct json_writer *json, const struct tenant *tenant)
{
    CLEANUP(strings_free) struct strings placeholders = {0};

    keyring_list_variables(tenant->keyring, &placeholders);
    json_begin_array(json, "home");
    FOR_EACH (home_file, tenant->config->sandbox.home_files) {
        AUTO_BUF struct buf text = {0};

        if (!home_file_applies(home_file, &placeholders))
            continue;
        if (!home_file_fill_in(&text, home_file, &placeholders))
            buf_clear(&text);
        json_begin_object(json, NULL);
        json_write_bool(json, "once", home_file->once);
        json_write_string(json, "path", home_file->path);
        json_write_text(json, "text", buf_slice(&text));
        json_end_object(json);
    }
    json_end_array(json);
}

/* To a client, which has no credential, a database is a stream like any other. */
static struct host_text format_for_client(struct host host)
{
    if (host.endpoint.scheme == SCHEME_POSTGRES)
        host.endpoint.scheme = SCHEME_TCP;
    return host_format(&host);
}

static void add_client_config(struct buf *out, const struct tenant *tenant)
{
    CLEANUP(strings_free) struct strings variables = {0}, hosts = {0};
    struct json_writer json = {.out = out};

    list_variables(&variables, tenant);
    FOR_EACH (service, tenant->policy->services)
        FOR_EACH (host, (*service)->hosts)
            strings_add(&hosts, format_for_client(*host).text);

    json_begin_object(&json, NULL);
    json_write_number(&json, "format", CLIENT_CONFIG_FORMAT);
    json_write_strings(&json, "env", &variables);
    json_write_strings(&json, "superseded", &tenant->config->sandbox.superseded);
    json_write_strings(&json, "hosts", &hosts);
    json_write_strings(&json, "agents", &tenant->config->sandbox.agents.names);
    add_home_files(&json, tenant);
    json_end_object(&json);
    json_end_line(&json);
}

void client_config_prepare(struct tenant *tenant)
{
    add_exports(&tenant->env_page, tenant);
    add_client_config(&tenant->config_page, tenant);
}

/* The CA is the gateway's and not a tenant's, so it joins the tenant's object only now. */
static void add_with_root(struct buf *out, struct slice object, struct slice root)
{
    struct json_writer json = {.out = out};

    json_begin_object(&json, NULL);
    json_write_text(&json, "ca", root);
    buf_add_byte(out, ',');
    slice_skip(&object, S("{"));
    buf_add(out, object);
}

/* In each page a reference stands within quotes, so a value is escaped as for those. */

static void add_within_shell_quotes(struct buf *out, struct slice value)
{
    for (struct slice part; value.len;) {
        bool has_quote = slice_split(&value, '\'', &part);

        buf_add(out, part);
        buf_add(out, has_quote ? S("'\\''") : S(""));
    }
}

static void add_within_json_string(struct buf *out, struct slice value)
{
    for (size_t i = 0; i < value.len; i++) {
        if (value.ptr[i] == '"' || value.ptr[i] == '\\')
            buf_add_byte(out, '\\');
        buf_add_byte(out, value.ptr[i]);
    }
}

bool client_config_write_page(struct buf *out, struct slice *type, struct slice path,
                              const struct tenant *tenant, const struct session_values *session,
                              struct slice root)
{
    AUTO_BUF struct buf object = {0};

    *type = slice_equal(path, S(CLIENT_CONFIG_PATH)) ? S("application/json") : S("text/plain");
    if (slice_equal(path, S("/env")))
        return session_fill_in(out, buf_slice(&tenant->env_page), session, add_within_shell_quotes);
    if (slice_equal(path, S("/ca.pem")))
        buf_add(out, root);
    else if (slice_equal(path, S(CLIENT_CONFIG_PATH)) &&
             session_fill_in(&object, buf_slice(&tenant->config_page), session,
                             add_within_json_string))
        add_with_root(out, buf_slice(&object), root);
    else
        return false;
    return true;
}

static const cJSON *member(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static bool read_roots(STACK_OF(X509) **roots, const char *pem)
{
    *roots = certificates_parse(slice_of(pem));
    return sk_X509_num(*roots) > 0;
}

static bool read_list(struct strings *list, const cJSON *array)
{
    if (!cJSON_IsArray(array))
        return false;
    for (const cJSON *item = array->child; item; item = item->next) {
        if (!cJSON_IsString(item))
            return false;
        strings_add(list, item->valuestring);
    }
    return true;
}

static bool read_home_files(struct client_config *client_config, const cJSON *array)
{
    if (!cJSON_IsArray(array))
        return false;
    for (const cJSON *item = array->child; item; item = item->next) {
        const char *path = cJSON_GetStringValue(member(item, "path"));
        const char *text = cJSON_GetStringValue(member(item, "text"));

        if (!text || !home_file_is_path(slice_of(path)))
            return false;
        VEC_PUSH(client_config->home_files,
                 (struct home_file){mem_strdup(path), mem_strdup(text),
                                    .once = cJSON_IsTrue(member(item, "once"))});
    }
    return true;
}

bool client_config_read(struct client_config *client_config, struct slice page)
{
    cJSON *top = json_parse_object(page);
    const cJSON *format = member(top, "format");

    *client_config = (struct client_config){0};

    bool is_valid =
        cJSON_IsNumber(format) && format->valueint == CLIENT_CONFIG_FORMAT &&
        read_roots(&client_config->roots, cJSON_GetStringValue(member(top, "ca"))) &&
        read_list(&client_config->variables, member(top, "env")) &&
        read_list(&client_config->superseded, member(top, "superseded")) &&
        read_list(&client_config->hosts, member(top, "hosts")) &&
        (!member(top, "agents") || read_list(&client_config->agents, member(top, "agents"))) &&
        read_home_files(client_config, member(top, "home"));

    cJSON_Delete(top);
    FOR_EACH (variable, client_config->variables)
        is_valid &= strchr(*variable, '=') && keys_is_variable_name(variable_name(*variable));
    FOR_EACH (name, client_config->agents)
        is_valid &= agent_is_name(slice_of(*name), "");
    return is_valid;
}

void client_config_free(struct client_config *client_config)
{
    certificates_free(client_config->roots);
    strings_free(&client_config->variables);
    strings_free(&client_config->superseded);
    strings_free(&client_config->hosts);
    strings_free(&client_config->agents);
    FOR_EACH (home_file, client_config->home_files) {
        free(home_file->path);
        free(home_file->text);
    }
    free(client_config->home_files.items);
}
