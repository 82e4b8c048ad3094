#include "config/confinement.h"

#include "base/confined_file.h"
#include "base/path.h"
#include "config/tenant_cost.h"

/* Resolving. */

bool confinement_check_file(struct loader *loader, const struct node *root)
{
    const char *wanted = loader->options->tenant->name;
    const struct node *name = schema_find(root, "name");

    if (name && name->kind == NODE_TEXT && strcmp(name->text, wanted) != 0)
        return schema_fail(loader, name,
                           "this file is the tenant '%s'; leave 'name' out, or rename the file",
                           wanted);
    return tenant_cost_check_file(loader, root);
}

bool confinement_include_tenant(struct loader *loader)
{
    const struct confined_tenant *tenant = loader->options->tenant;
    const struct source source = {.label = tenant->file, .path = tenant->file, .folder = "/"};
    struct bundle *bundle = loader->bundle;
    AUTO_BUF struct buf bytes = {0};

    inputs_note(loader->options->inputs, tenant->file);
    if (!confined_file_read(tenant->file, strlen(tenant->file), TENANT_BYTES_MAX, &bytes,
                            loader->error))
        return false;
    inputs_note_content(loader->options->inputs, tenant->file, buf_slice(&bytes));
    if (buf_len(&bytes) == 0)
        return error_set(loader->error, "%s is empty; if that is meant, write 'version: 1' in it",
                         tenant->file);
    loader->policy->name = mem_strdup(tenant->name);
    bundle->has_tenant = true;
    if (tenant->secrets_dir) {
        AUTO_FREE char *real = path_destination(tenant->secrets_dir);

        bundle->secrets_folder = mem_format("%s/%s", tenant->secrets_dir, tenant->name);
        bundle->real_secrets_folder = mem_format("%s/%s", real, tenant->name);
    }
    loader->is_confined = true;

    bool is_read = loader_read_source(loader, &source, buf_slice(&bytes));

    loader->is_confined = false;
    return is_read;
}

/* Compiling. */

bool confinement_applies(const struct loader *loader)
{
    return loader->document && loader->document->is_confined;
}

bool confinement_limits_keys(const struct loader *loader)
{
    return confinement_applies(loader) && loader->document->path;
}

void confinement_note_key(const struct loader *loader, struct draft *draft, unsigned flags,
                          struct source_location place)
{
    if (!confinement_applies(loader))
        draft->is_operators = true;
    else if (flags & KEY_REACHES)
        draft->reach_place = place;
    else if (!(flags & KEY_NARROWS))
        draft->change_place = place;
}

bool confinement_owns(const struct draft *draft)
{
    return !draft->is_operators;
}

static bool skip_folder(struct slice *path, const char *folder)
{
    if (!folder || !path_is_within(path->ptr, folder) || path->len == strlen(folder))
        return false;
    slice_take(path, strlen(folder) + 1);
    return true;
}

static bool stays_below(struct slice path)
{
    if (!path.len || strchr("/~$", path.ptr[0]))
        return false;
    for (struct slice part; path.len;) {
        slice_split(&path, '/', &part);
        if (slice_equal(part, S("..")))
            return false;
    }
    return true;
}

/* This check gives a clear message. What confines the file is the way in which it is opened. */
bool confinement_locate(struct loader *loader, const char *path, struct source_location place,
                        struct secret_source *source)
{
    const char *folder = loader->bundle->secrets_folder;
    struct slice rest = slice_of(path);

    if (!folder && path[0] == '/')
        return source_location_error(place, loader->error,
                                     "a tenant's secrets are below --secrets-dir; add that option");
    if (!skip_folder(&rest, folder))
        skip_folder(&rest, loader->bundle->real_secrets_folder);
    if (!stays_below(rest))
        return source_location_error(
            place, loader->error,
            "a tenant's secrets are below %s; name a file there, by a relative path with no '..'",
            folder ? folder : "its own folder of --secrets-dir");
    source->name = folder ? mem_format("%s/%s", folder, rest.ptr) : mem_strdup(rest.ptr);
    source->is_confined = true;
    source->folder_len = folder ? strlen(folder) : 0;
    return true;
}

/* A preset may fall back on a tool's login, which here would be the operator's. */
static bool confine_sources(struct loader *loader, struct credential *credential)
{
    CLEANUP(credential_clear) struct credential former = {.sources = credential->sources};

    memset(&credential->sources, 0, sizeof(credential->sources));
    FOR_EACH (source, former.sources) {
        struct secret_source file = {SOURCE_FILE, .is_client_secret = source->is_client_secret};

        if (source->kind == SOURCE_ENV) {
            if (!confinement_locate(loader, source->name, credential->place, &file))
                return false;
            VEC_PUSH(credential->sources, file);
        } else if (source->is_confined || source->kind == SOURCE_SETTING ||
                   source->kind == SOURCE_LOGIN) {
            VEC_PUSH(credential->sources, *source);
            *source = (struct secret_source){0};
        }
    }
    return true;
}

static bool has_secret(const struct service *service)
{
    return service->credentials.count || service->route->client_cert;
}

static bool check_additions(struct loader *loader, const struct draft *draft)
{
    const struct service *service = draft->service;
    bool is_guarded = has_secret(service) || service->has_own_route;
    struct source_location place =
        is_guarded && draft->reach_place.file ? draft->reach_place : draft->change_place;

    return !place.file ||
           source_location_error(place, loader->error,
                                 "the service '%s' is the operator's, to which a tenant can add "
                                 "only 'deny', 'json', 'redact' and 'quiet'",
                                 service->name);
}

static bool has_rule(const struct service *service, enum content_kind kind)
{
    FOR_EACH (rule, service->content)
        if (rule->kind == kind)
            return true;
    return false;
}

/* Services on one host mostly add to each other's restrictions. These are the exceptions. The
 * secret of a --secret goes with whatever is allowed. A second credential could add a header, such
 * as a method's override, to a request that has been judged. And a `git` rule replaces the limits
 * that a `forge` rule has on refs. */
static const char *find_widening(const struct service *service, const struct service *operators)
{
    if (operators->is_follower)
        return "rule";
    if (service->credentials.count && has_secret(operators))
        return "credential";
    return has_rule(service, CONTENT_GIT) && has_rule(operators, CONTENT_FORGE) ? "'git' rule"
                                                                                : NULL;
}

static bool check_shared_host(struct loader *loader, const struct host *own,
                              const struct service *service, const struct service *operators)
{
    const char *widening = find_widening(service, operators);

    FOR_EACH (host, operators->hosts)
        if (widening && host->endpoint.port == own->endpoint.port && host_names_overlap(host, own))
            return source_location_error(own->place, loader->error,
                                         "a tenant can have no %s on %s, since that would widen "
                                         "the operator's service '%s'",
                                         widening, host_format(host).text, operators->name);
    return true;
}

static bool check_host(struct loader *loader, const struct host *host,
                       const struct service *service)
{
    if (hostname_means_localhost(&host->endpoint.host))
        return source_location_error(host->place, loader->error,
                                     "localhost would be the gateway itself, which only its "
                                     "operator can allow");
    FOR_EACH_DRAFT (draft, loader)
        if (draft->is_operators && !check_shared_host(loader, host, service, draft->service))
            return false;
    return true;
}

static bool is_in_confined_document(const struct bundle *bundle, struct source_location place)
{
    FOR_EACH (document, bundle->documents)
        if (document->label == place.file)
            return document->is_confined;
    return false;
}

static bool check_hosts(struct loader *loader, const struct service *service)
{
    FOR_EACH (host, service->hosts)
        if (is_in_confined_document(loader->bundle, host->place) &&
            !check_host(loader, host, service))
            return false;
    return true;
}

bool confinement_check_variable(struct loader *loader, const char *variable,
                                struct source_location place)
{
    FOR_EACH_DRAFT (draft, loader) {
        if (!draft->is_operators || !variable)
            continue;
        FOR_EACH (credential, draft->service->credentials)
            if (credential->env && strcmp(credential->env, variable) == 0)
                return source_location_error(place, loader->error,
                                             "%s belongs to the operator's service '%s', so a "
                                             "tenant can neither use nor replace it",
                                             variable, draft->service->name);
    }
    return true;
}

/* The tenant's file can give no route. This is for a preset that may come to. */
static bool confine_service(struct loader *loader, struct service *service)
{
    if (service->has_own_route)
        return source_location_error(service->place, loader->error,
                                     "the service '%s' has a route of its own, which only the "
                                     "operator can give",
                                     service->name);
    FOR_EACH (credential, service->credentials)
        if (!confinement_check_variable(loader, credential->env, credential->place) ||
            !confine_sources(loader, credential))
            return false;
    return true;
}

bool confinement_finish(struct loader *loader)
{
    if (!loader->bundle->has_tenant)
        return true;
    loader->policy->is_from_folder = true;
    if (!tenant_cost_check_services(loader))
        return false;
    FOR_EACH_DRAFT (draft, loader)
        if (!(draft->is_operators ? check_additions(loader, draft)
                                  : confine_service(loader, draft->service)) ||
            !check_hosts(loader, draft->service))
            return false;
    return true;
}
