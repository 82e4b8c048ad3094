#include "supervisor/admit_unit.h"

#include <unistd.h>

#include "auth/admit.h"
#include "ipc/monitor_call.h"
#include "mint/http_call.h"
#include "supervisor/reserved_names.h"

/* What it takes to ask for a source's keys. */
struct key_request {
    struct route route;
    struct secret_text authorization;
};

static void key_request_free(struct key_request *request)
{
    route_clear(&request->route);
    secret_text_wipe(&request->authorization);
}

/* The files are read for each fetch, since Kubernetes replaces its token every hour. The operator
 * wrote the URL and its server must prove its name, so any address will do. */
static bool prepare(struct key_request *request, struct tenant *tenant,
                    const struct key_source *source, struct error *error)
{
    struct route *route = &request->route;
    struct secret *token = NULL;

    route_extend(route, tenant->policy->routes.items[0]);
    VEC_PUSH(route->allow_addresses, (struct address_range){.base.family = AF_INET});
    VEC_PUSH(route->allow_addresses, (struct address_range){.base.family = AF_INET6});
    if (source->ca_file)
        strings_add(&route->ca_files, source->ca_file);
    if (!route_files_read(&tenant->route_files, route, NULL, error) ||
        !tls_client_add_route(tenant->tls_client, route, error))
        return false;
    if (!source->token_file)
        return true;
    if (!source_take_secret(
            &(struct secret_source){.kind = SOURCE_FILE, .name = source->token_file}, NULL, &token,
            error) ||
        !token)
        return false;
    secret_text_add(&request->authorization, S("Bearer "));
    secret_text_add_secret(&request->authorization, token);
    secret_free(token);
    return true;
}

static bool has_url(const struct admit_entries *entries)
{
    FOR_EACH (entry, *entries)
        if (entry->keys.url)
            return true;
    return false;
}

static bool is_readable(const char *path, struct error *error)
{
    return !path || access(path, R_OK) == 0 ||
           error_errno(error, "cannot read %s, for 'admit'", path);
}

static bool pack_upstream(struct config *config, const struct unit_source *source,
                          struct version *version, struct error *error)
{
    AUTO_TENANT struct tenant *tenant =
        tenant_resolve(config, source->identity_folder, &version->inputs, error);
    AUTO_BUF struct buf no_secrets = {0};

    if (tenant)
        tenant_pack(tenant, &version->for_minting, &no_secrets);
    return tenant != NULL;
}

static bool admits_anyone(const struct version *version)
{
    return version && unpack_number(&(struct unpacker){.rest = buf_slice(&version->for_worker)});
}

/* Where `admit` is not in use, a file that does not load is the tenants' to report. */
bool admit_unit_load(const struct unit *unit, const struct unit_source *source,
                     struct version *version, struct error *error)
{
    bool has_admit = admits_anyone(unit->good);
    const struct policy_options options = {.policies = source->named->shared,
                                           .admit = ADMIT_ALONE,
                                           .has_admit = &has_admit,
                                           .inputs = &version->inputs};
    AUTO_CONFIG struct config *config = config_load(&options, error);

    if (!config)
        return !has_admit &&
               admit_read(&(struct admit_entries){0}, NULL, &version->for_worker, error);
    FOR_EACH (entry, config->server.admit) {
        if (!is_readable(entry->keys.ca_file, error) || !is_readable(entry->keys.token_file, error))
            return false;
        reserve_name_of(version, source, entry->keys.token_file);
    }
    return admit_read(&config->server.admit, &version->inputs, &version->for_worker, error) &&
           (!has_url(&config->server.admit) ||
            pack_upstream(STEAL(config), source, version, error));
}

static bool fetch(const struct version *version, const struct key_source *source,
                  struct http_call_reply *reply, struct error *error)
{
    CLEANUP(token_url_clear) struct token_url url = {0};
    CLEANUP(key_request_free) struct key_request request = {0};

    if (!version || !admit_packed_has_source(buf_slice(&version->for_worker), source))
        return error_set(error, "'admit' has changed");

    AUTO_TENANT struct tenant *tenant =
        tenant_unpack(buf_slice(&version->for_minting), NULL, error);

    if (!tenant || !token_url_parse(slice_of(source->url), false, &url, error) ||
        !prepare(&request, tenant, source, error))
        return false;

    const struct http_call call = {
        .tenant = tenant,
        .route = &request.route,
        .url = &url,
        .authorization = source->token_file ? buf_string(&request.authorization.buf) : NULL,
        .accept = "application/jwk-set+json, application/json",
        .timeout_ms = JWKS_FETCH_MS,
        .searches_domains = true,
    };

    if (!http_call(&call, reply, error))
        return false;
    if (reply->status != 200)
        return error_set(error, "the server answered %u%s", reply->status,
                         reply->status == 401 || reply->status == 403 ? "; see 'token_file'" : "");
    return buf_len(&reply->body.buf) <= JWKS_MAX ||
           error_set(error, "it is larger than the limit of %zu KiB", JWKS_MAX / KIB);
}

void admit_unit_fetch(const struct version *version, struct slice packed_source, int asker)
{
    CLEANUP(key_source_clear) struct key_source source = {0};
    struct http_call_reply reply = {0};
    struct error error;

    key_source_unpack(&(struct unpacker){.rest = packed_source}, &source);
    if (fetch(version, &source, &reply, &error))
        monitor_call_answer(asker, true, buf_slice(&reply.body.buf));
    else
        monitor_call_answer(asker, false, slice_of(error.text));
    secret_text_wipe(&reply.body);
}
