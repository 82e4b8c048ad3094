#include "creds/keyring.h"

#include "base/bounds.h"
#include "base/encode.h"
#include "creds/aws_keys.h"
#include "creds/binding.h"
#include "creds/bound_secrets.h"
#include "creds/kind.h"
#include "creds/placeholder.h"
#include "creds/postgres_password.h"
#include "creds/secret_forms.h"

/* Put the credential's name and place before the error. */
static bool prefix_error(const struct credential *credential, struct error *error)
{
    const struct source_location *place = &credential->place;

    if (place->line)
        return error_set(error, "%s:%u:%u: credential %s: %s", place->file, place->line,
                         place->column, credential->name, error->text);
    return error_set(error, "credential %s: %s", credential->name, error->text);
}

bool binding_is_quick(const struct binding *binding)
{
    return source_is_file(binding->source) && credential_kind(binding->credential)->read;
}

static void binding_clear(struct binding *binding)
{
    lease_clear(&binding->lease);
    secret_free(binding->root.secret);
    secret_free(binding->client.secret);
    free(binding->placeholder);
    free(binding->url);
    free(binding->headers.items);
}

/* A helper is not run until a request needs it. */
static bool adopt(struct binding *binding, const struct secret_source *source,
                  const struct source_reading *reading, struct error *error)
{
    const struct credential_kind *kind = credential_kind(binding->credential);

    binding->source = source;
    binding->root = (struct root){.source = source, .is_followed = source_can_change(source)};
    binding->is_renewed = !kind->read || binding->root.is_followed;
    if (binding->credential->type == CREDENTIAL_POSTGRES)
        binding->url = postgres_url_without_password(buf_slice(&reading->text.buf));
    return source->kind == SOURCE_COMMAND ||
           kind->admit(binding->credential, reading, &binding->lease, &binding->root.secret, error);
}

static bool find_client_secret(struct binding *binding, struct inputs *inputs, struct error *error)
{
    struct root *client = &binding->client;

    FOR_EACH (source, binding->credential->sources)
        if (source->is_client_secret)
            *client = (struct root){.source = source, .is_followed = source_can_change(source)};
    return !client->source || client->source->kind == SOURCE_COMMAND ||
           (source_take_secret(client->source, inputs, &client->secret, error) && client->secret) ||
           error_set(error, "client_secret: %s", error->text);
}

static bool shares_variable(const struct credential *a, const struct credential *b)
{
    return a == b || (a->env && b->env && strcmp(a->env, b->env) == 0);
}

static bool is_required(const struct policy *policy, const struct credential *credential)
{
    FOR_EACH (service, policy->services)
        FOR_EACH (other, (*service)->credentials)
            if (shares_variable(credential, other) &&
                (!other->optional || (*service)->requires_credential ||
                 (*service)->expects_credential))
                return true;
    return false;
}

/* A tool that is installed may have no login, so it is asked now: once, for all the services. */
static bool has_login(const struct keyring *keyring, const struct credential *credential,
                      const struct secret_source *source, struct error *error)
{
    AUTO_READING struct source_reading reading = {0};

    FOR_EACH (binding, keyring->bindings)
        if (shares_variable(credential, binding->credential))
            return true;
    return (is_required(keyring->policy, credential) &&
            source_read(source, HELPER_MS, -1, &reading, error)) ||
           error_set(error, "%s has no login", source->name);
}

/* The other way to a secret, for the end of a message. For free(). */
static char *advise_login(const struct credential *credential)
{
    FOR_EACH (source, credential->sources)
        if (source->fallback)
            return mem_format(", or for 'keymoat run' log in with '%s'", source->fallback);
    return mem_strdup("");
}

/* `binding->source` stays NULL if the credential is optional and has no secret. */
static bool find_source(const struct keyring *keyring, struct binding *binding,
                        struct inputs *inputs, struct error *error)
{
    const struct credential *credential = binding->credential;
    bool is_editable = credential->place.line && !credential_is_from_preset(credential);
    AUTO_BUF struct buf absences = {0};

    if (source_is_per_session(credential->sources.items) &&
        credential->sources.items->name[0] != '/')
        return error_set(error, "the gateway has no --secrets-dir in which to find %s",
                         credential->sources.items->name);
    if (credential->type == CREDENTIAL_LOGIN || source_is_per_session(credential->sources.items)) {
        binding->source = credential->sources.items;
        binding->is_renewed = true;
        return true;
    }
    FOR_EACH (source, credential->sources) {
        AUTO_READING struct source_reading reading = {.inputs = inputs};
        bool is_present;

        if (source->is_client_secret)
            continue;
        if (!source_peek(source, &reading, &is_present, error))
            return false;
        if (is_present && (!source->fallback || has_login(keyring, credential, source, error)))
            return adopt(binding, source, &reading, error) &&
                   find_client_secret(binding, inputs, error);
        if (!source->fallback)
            buf_format(&absences, "%s%s", buf_len(&absences) ? ", and " : "", error->text);
    }

    AUTO_FREE char *login = advise_login(credential);

    return credential->optional ||
           error_set(error, "%s; put the secret there%s%s", buf_string(&absences), login,
                     is_editable ? ", or say 'optional: true'" : "");
}

static void add_name(struct header_names *names, struct slice name)
{
    FOR_EACH (known, *names)
        if (slice_equal_nocase(*known, name))
            return;
    VEC_PUSH(*names, name);
}

static void add_headers(struct header_names *names, const struct credential *credential)
{
    for (size_t i = 0; i < COUNT_OF(credential_usual_headers); i++)
        add_name(names, credential_usual_headers[i]);
    FOR_EACH (header, credential->headers)
        add_name(names, slice_of(*header));
    if (credential->inject_header)
        add_name(names, slice_of(credential->inject_header));
}

static bool lacks_credential(const struct service *service, struct error *error)
{
    AUTO_BUF struct buf names = {0};

    FOR_EACH (credential, service->credentials) {
        AUTO_FREE char *login = advise_login(credential);

        FOR_EACH (source, credential->sources)
            if (!source->fallback)
                buf_format(&names, "%s%s%s", buf_len(&names) ? " or " : "", source->name,
                           source->is_confined && !source->folder_len ? " below --secrets-dir"
                                                                      : "");
        buf_add(&names, slice_of(login));
    }
    return source_location_error(service->place, error,
                                 "the service '%s' needs a secret; put one in %s", service->name,
                                 buf_len(&names) ? buf_string(&names) : "a 'credential'");
}

static size_t find_leader(const struct keyring *keyring, const struct credential *credential)
{
    size_t index = 0;

    for (; index < keyring->bindings.count; index++) {
        const char *other = keyring->bindings.items[index].credential->env;

        if (credential->env && other && strcmp(credential->env, other) == 0)
            break;
    }
    return index;
}

static bool note_login(struct keyring *keyring, const struct credential *credential,
                       struct error *error)
{
    FOR_EACH (other, keyring->logins)
        if (strcmp((*other)->issuer.url.text, credential->issuer.url.text) == 0)
            return strcmp((*other)->env, credential->env) == 0 ||
                   error_set(error, "the login %s has the same 'token_url'; give both one 'env'",
                             (*other)->env);
    VEC_PUSH(keyring->logins, credential);
    return true;
}

void keyring_add(struct keyring *keyring, struct binding binding)
{
    const struct credential *credential = binding.credential;

    binding.leader = find_leader(keyring, credential);
    binding.is_per_session = credential_list_session_keys(credential, &keyring->session_keys);
    if (binding.is_per_session)
        binding.slot = binding.leader < keyring->bindings.count
                           ? keyring->bindings.items[binding.leader].slot
                           : keyring->slot_count++;
    add_headers(&binding.headers, credential);
    add_headers(&keyring->headers, credential);
    keyring->has_query_keys |= credential->query || credential->type == CREDENTIAL_AWS;
    VEC_PUSH(keyring->bindings, binding);
}

static bool bind_credential(struct keyring *keyring, const struct service *service,
                            const struct credential *credential, struct inputs *inputs,
                            struct error *error)
{
    struct binding binding = {.service = service, .credential = credential};

    if (!find_source(keyring, &binding, inputs, error)) {
        binding_clear(&binding);
        return prefix_error(credential, error);
    }
    if (binding.source)
        keyring_add(keyring, binding);
    return true;
}

static bool is_last_resort(const struct credential *credential)
{
    return credential->type == CREDENTIAL_LOGIN && credential->optional;
}

static bool bind_service(struct keyring *keyring, const struct service *service,
                         struct inputs *inputs, struct error *error)
{
    size_t count_before = keyring->bindings.count;

    FOR_EACH (credential, service->credentials) {
        if (credential->type == CREDENTIAL_LOGIN && !note_login(keyring, credential, error))
            return prefix_error(credential, error);
        if (!is_last_resort(credential) &&
            !bind_credential(keyring, service, credential, inputs, error))
            return false;
    }

    bool has_secret = keyring->bindings.count > count_before;

    FOR_EACH (credential, service->credentials)
        if (is_last_resort(credential) && !has_secret &&
            !bind_credential(keyring, service, credential, inputs, error))
            return false;
    return !service->requires_credential || keyring->bindings.count > count_before ||
           lacks_credential(service, error);
}

const struct binding *keyring_find_login(const struct keyring *keyring, const char *variable)
{
    FOR_EACH (binding, keyring->bindings)
        if (binding->credential->type == CREDENTIAL_LOGIN &&
            strcmp(binding->credential->env, variable) == 0)
            return binding;
    return NULL;
}

static bool reveals(const struct keyring *keyring, struct slice text)
{
    FOR_EACH (binding, keyring->bindings) {
        const struct secret *secrets[] = {binding->lease.secret, binding->lease.session_token,
                                          binding->root.secret, binding->client.secret};

        for (size_t i = 0; i < COUNT_OF(secrets); i++)
            if (secrets[i] && secret_occurs_in(secrets[i], text))
                return true;
    }
    return false;
}

static bool give_placeholder(const struct keyring *keyring, struct binding *binding,
                             const struct keyfile *key, struct error *error)
{
    const struct credential *credential = binding->credential;

    if (reveals(keyring, slice_of(credential->placeholder)))
        return error_set(error, "its placeholder holds a real secret, and the workload would "
                                "see it: make one up");

    AUTO_FREE char *form = placeholder_form(keyring, binding);

    binding->placeholder = keyring->policy->has_fixed_placeholders
                               ? placeholder_fixed(credential)
                               : placeholder_derive(key, credential->env, form);
    return true;
}

static bool fill(struct keyring *keyring, const char *identity_folder, struct inputs *inputs,
                 struct error *error)
{
    CLEANUP(keyfile_wipe) struct keyfile key = {0};
    bool has_key = false;

    FOR_EACH (service, keyring->policy->services)
        if (!bind_service(keyring, *service, inputs, error))
            return false;
    FOR_EACH (binding, keyring->bindings) {
        if (!binding->credential->env)
            continue;
        if (!has_key && !placeholder_key_open(identity_folder, inputs, &key, error))
            return false;
        has_key = true;
        if (!give_placeholder(keyring, binding, &key, error))
            return prefix_error(binding->credential, error);
    }
    return true;
}

struct keyring *keyring_open(const struct policy *policy, const char *identity_folder,
                             struct inputs *inputs, struct error *error)
{
    struct keyring *keyring = NEW(struct keyring);

    keyring->policy = policy;
    if (fill(keyring, identity_folder, inputs, error))
        return keyring;
    keyring_free(keyring);
    return NULL;
}

struct keyring *keyring_for_session(struct keyring *of_tenant)
{
    struct keyring *keyring =
        mem_alloc(sizeof(*keyring) + of_tenant->slot_count * sizeof(struct lease));

    *keyring = *of_tenant;
    keyring->secrets = NULL;
    keyring->of_tenant = of_tenant;
    return keyring;
}

static void clear_tenants(struct keyring *keyring)
{
    FOR_EACH (binding, keyring->bindings)
        binding_clear(binding);
    free(keyring->bindings.items);
    free(keyring->headers.items);
    free(keyring->logins.items);
    strings_free(&keyring->session_keys);
}

void keyring_free(struct keyring *keyring)
{
    if (!keyring)
        return;
    bound_secrets_forget(keyring);
    for (size_t i = 0; keyring->of_tenant && i < keyring->slot_count; i++)
        lease_clear(&keyring->session_leases[i]);
    if (!keyring->of_tenant)
        clear_tenants(keyring);
    free(keyring);
}

struct binding_span keyring_span(const struct keyring *keyring, const struct service *first,
                                 const struct service *last)
{
    const struct binding *bindings = keyring->bindings.items;
    size_t start = 0, end = keyring->bindings.count;

    while (start < end) {
        size_t middle = start + (end - start) / 2;

        if (strcmp(bindings[middle].service->name, first->name) < 0)
            start = middle + 1;
        else
            end = middle;
    }
    while (end < keyring->bindings.count && strcmp(bindings[end].service->name, last->name) <= 0)
        end++;
    return (struct binding_span){end > start ? &bindings[start] : NULL, end - start};
}

static char *format_variable(const struct binding *binding)
{
    AUTO_BUF struct buf password = {0};
    struct slice after = slice_of(binding->url), before;

    if (!slice_split(&after, '@', &before))
        return mem_format("%s=%s", binding->credential->env, binding->placeholder);
    encode_percent(&password, slice_of(binding->placeholder));
    return mem_format("%s=%.*s%s@%.*s", binding->credential->env, SLICE_ARG(before),
                      buf_string(&password), SLICE_ARG(after));
}

void keyring_list_variables(const struct keyring *keyring, struct strings *variables)
{
    FOR_EACH (binding, keyring->bindings) {
        if (!binding->placeholder)
            continue;

        AUTO_FREE char *variable = format_variable(binding);

        if (!strings_contain(variables, variable))
            strings_add(variables, variable);
        if (binding->credential->type == CREDENTIAL_AWS &&
            !strings_contain(variables, AWS_MADE_UP_SECRET))
            strings_add(variables, AWS_MADE_UP_SECRET);
    }
}

void keyring_list_placeholders(const struct keyring *keyring, struct strings *placeholders)
{
    FOR_EACH (binding, keyring->bindings)
        if (binding->placeholder)
            strings_add(placeholders, binding->placeholder);
}

void keyring_list_search_terms(const struct keyring *keyring, struct search_terms *search_terms)
{
    FOR_EACH (binding, keyring->bindings) {
        const struct lease *lease =
            binding->is_per_session ? binding_lease(keyring, binding) : &binding->lease;

        secret_forms_add_for_scan(search_terms, lease->secret, binding->credential->name);
        secret_forms_add_for_scan(search_terms, lease->session_token, binding->credential->name);
        secret_forms_add_for_scan(search_terms, binding->root.secret, binding->credential->name);
        secret_forms_add_for_scan(search_terms, binding->client.secret, binding->credential->name);
    }
}

static bool names_variable(const struct credential *credential, struct slice name)
{
    if (credential->type == CREDENTIAL_AWS && aws_keys_are_in(name))
        return true;
    FOR_EACH (source, credential->sources)
        if (source->kind != SOURCE_COMMAND && slice_equal(slice_of(source->name), name))
            return true;
    return credential->env && slice_equal(slice_of(credential->env), name);
}

bool keyring_withholds(const struct keyring *keyring, const char *variable)
{
    struct slice value = slice_of(variable);
    struct slice name;

    slice_split(&value, '=', &name);
    FOR_EACH (service, keyring->policy->services)
        FOR_EACH (credential, (*service)->credentials)
            if (names_variable(credential, name))
                return true;
    return reveals(keyring, value);
}
