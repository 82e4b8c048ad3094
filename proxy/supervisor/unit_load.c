#include "supervisor/unit_load.h"

#include "auth/client_auth.h"
#include "auth/gateway_cert.h"
#include "base/confined_file.h"
#include "creds/binding.h"
#include "frontend/client_config.h"
#include "supervisor/admit_unit.h"
#include "supervisor/reserved_names.h"

/* The first client to log in would decide whose account the others work in. */
static bool check_no_login(const struct tenant *tenant, struct error *error)
{
    FOR_EACH (binding, tenant->keyring->bindings)
        if (binding->credential->type == CREDENTIAL_LOGIN)
            return source_location_error(
                binding->credential->place, error,
                "all of a gateway's clients would share the login %s; give the "
                "service '%s' a key instead",
                binding->credential->name, binding->service->name);
    return true;
}

static struct config *load_config(const struct unit *unit, const struct unit_source *source,
                                  const struct policy_options *options, struct error *error)
{
    if (unit->is_confined)
        return named_policies_load_confined(source->named, unit->stated_name, options, error);
    return source->named ? named_policies_load(source->named, unit->file, options, error)
                         : config_load(options, error);
}

static struct tenant *load_tenant(const struct unit *unit, const struct unit_source *source,
                                  const struct policy_options *options, struct error *error)
{
    AUTO_CONFIG struct config *config = load_config(unit, source, options, error);

    if (!config ||
        (!source->demands_tokens && !session_rules_need_no_token(&config->policy->session, error)))
        return NULL;
    if (source->demands_tokens && !token_is_name(slice_of(config->policy->name))) {
        error_set(error, "no token can name the policy '%s': its 'name' takes " TOKEN_NAME_RULE,
                  config->policy->name);
        return NULL;
    }

    AUTO_TENANT struct tenant *tenant =
        tenant_resolve(STEAL(config), source->identity_folder, options->inputs, error);

    if (!tenant || (source->named && !check_no_login(tenant, error)))
        return NULL;
    if (source->named)
        client_config_prepare(tenant);
    return STEAL(tenant);
}

static bool load(const struct unit *unit, const struct unit_source *source,
                 const struct policy_options *options, struct version *version,
                 struct tenant **tenant, struct error *error)
{
    AUTO_FREE char *ca = mem_format("%s/ca.key", source->identity_folder);
    AUTO_FREE char *roots = mem_format("%s/ca.pem", source->identity_folder);

    switch (unit->kind) {
    case UNIT_TOKENS:
        return client_auth_read(source->identity_folder, &version->inputs, &version->for_worker,
                                error);
    case UNIT_ADMIT:
        return admit_unit_load(unit, source, version, error);
    case UNIT_CERTIFICATE:
        return gateway_cert_read(source->certificate, source->key, &version->inputs,
                                 &version->for_worker, error);
    case UNIT_CA:
        return inputs_read(&version->inputs, ca, CA_FILE_MAX, &version->for_worker, error) &&
               inputs_read(&version->inputs, roots, CA_FILE_MAX, &version->for_worker, error);
    case UNIT_VACANT:
        return error_set(error, "its file is gone");
    case UNIT_SETTINGS:
    case UNIT_TENANT:
        *tenant = load_tenant(unit, source, options, error);
        if (*tenant)
            version_set_tenant(version, *tenant);
        if (*tenant && !unit->is_confined)
            reserve_names(version, source, (*tenant)->policy);
        break;
    }
    return *tenant != NULL;
}

struct version *unit_load(const struct unit *unit, const struct unit_source *source,
                          struct tool_answers *answers, struct tenant **tenant)
{
    struct version *version = version_new();
    struct policy_options options = *source->options;
    struct error error;

    options.inputs = &version->inputs;
    options.answers = answers;
    options.admit = !source->named           ? ADMIT_WITH_REST
                    : source->demands_tokens ? ADMIT_SKIPPED
                                             : ADMIT_REFUSED;
    *tenant = NULL;
    if (!load(unit, source, &options, version, tenant, &error))
        version->error = mem_strdup(error.text);
    return version;
}

static bool has_same_content(const struct input *input)
{
    AUTO_BUF struct buf bytes = {0};
    struct error ignored;

    return confined_file_read(input->path, strlen(input->path), TENANT_BYTES_MAX, &bytes,
                              &ignored) &&
           slice_hash(buf_slice(&bytes)) == input->content_hash;
}

struct version *unit_restamp(const struct unit *unit)
{
    if (!unit->is_confined || !unit->good || unit->latest->error)
        return NULL;
    FOR_EACH (input, unit->latest->inputs) {
        struct file_stamp now = file_stamp_of(input->path);

        if (memcmp(&now, &input->stamp, sizeof(now)) != 0 &&
            (strcmp(input->path, unit->file) != 0 || !has_same_content(input)))
            return NULL;
        input->stamp = now;
    }
    return version_hold(unit->latest);
}

static void add_folder(struct units *units, const struct named_policies *named)
{
    size_t place = units->count;

    units_reserve(units, TENANTS_MAX + 1); /* and the CA */
    FOR_EACH (name, named->in_folder.names)
        units_add_confined(units, &place, named->folder, *name);
}

/* The tokens come first, so that a revocation never waits behind tenants on its way to a worker. */
static void add_units(struct units *units, const struct unit_source *source)
{
    size_t named_count = source->named ? source->named->files.count : 0;
    bool has_folder = source->named && source->named->folder;

    units->has_folder = has_folder;
    units->are_chosen_by_name = source->demands_tokens;
    if (source->demands_tokens)
        units_add(units, UNIT_TOKENS, NULL);
    if (source->demands_tokens)
        units_add(units, UNIT_ADMIT, NULL);
    if (source->certificate)
        units_add(units, UNIT_CERTIFICATE, NULL);
    for (size_t i = 0; i < named_count; i++)
        units_add(units, UNIT_TENANT, source->named->files.items[i])->stated_name =
            mem_strdup(source->named->names.items[i]);
    if (named_count == 0)
        units_add(units, has_folder ? UNIT_SETTINGS : UNIT_TENANT, NULL);
    if (has_folder)
        add_folder(units, source->named);
}

/* No other tenant's own file may set what the first one's would. That might also keep the log for
 * longer, so none of it is removed meanwhile. */
static struct tenant *load_shared(struct units *units, const struct unit_source *source,
                                  struct tool_answers *answers, struct error *error)
{
    struct tenant *tenant;
    struct version *version =
        unit_load(&(struct unit){.kind = UNIT_TENANT}, source, answers, &tenant);

    units->server_settings = version;
    if (!tenant) {
        error_set(error, "%s", version->error);
        return NULL;
    }
    version->audit.keep_size = tenant->config->server.audit.keep_size = 0;
    version->audit.keep_ms = tenant->config->server.audit.keep_ms = 0;
    return tenant;
}

struct tenant *units_load_all(struct units *units, const struct unit_source *source,
                              struct error *error)
{
    CLEANUP(tool_answers_free) struct tool_answers answers = {0};
    AUTO_TENANT struct tenant *first = NULL;
    bool has_tenant = false;

    add_units(units, source);
    FOR_EACH (unit, *units) {
        AUTO_TENANT struct tenant *tenant = NULL;

        if (!units_accept(units, unit, unit_load(unit, source, &answers, &tenant), false))
            continue;
        has_tenant |= tenant != NULL;
        if (units_is_first_tenant(units, unit))
            first = STEAL(tenant);
    }
    FOR_EACH (unit, *units) {
        if (!unit->good && (unit->kind != UNIT_TENANT || !(has_tenant || units->has_folder))) {
            error_set(error, "%s", unit->latest->error);
            return NULL;
        }
    }
    return first ? STEAL(first) : load_shared(units, source, &answers, error);
}

void units_watch_ca(struct units *units, const struct unit_source *source)
{
    struct unit *unit = units_add(units, UNIT_CA, NULL);
    struct tenant *none;

    units_accept(units, unit, unit_load(unit, source, NULL, &none), false);
}
