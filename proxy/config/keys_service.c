/* The services of a policy. */
#include "base/ascii.h"
#include "base/escape.h"
#include "config/confinement.h"
#include "config/implicit.h"

static bool read_host(struct loader *loader, const struct node *node, void *target)
{
    struct draft *draft = target;
    struct host host = {.kind = HOST_SERVICE_RULES, .place = node->place};
    struct slice rest = slice_of(node->text);

    if (!host_parse(&rest, &host, loader->error))
        return source_location_prefix(node->place, loader->error);
    if (rest.len && !slice_equal(rest, S("/")))
        return schema_fail(loader, node,
                           "a host has no path; write '%s' here, and the path in a rule under "
                           "'allow'",
                           host_format(&host).text);
    VEC_PUSH(draft->service->hosts, host);
    return true;
}

static bool read_allow(struct loader *loader, const struct node *node, void *target)
{
    struct draft *draft = target;

    return rules_add(&draft->service->allow, slice_of(node->text), node->place, loader->error);
}

/* A misspelt method in an `allow` rule shows as a denial. In a restriction it would never show, so
 * it is an error. */
bool keys_read_restriction(struct loader *loader, const struct node *node, void *target)
{
    static const char *const usual[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"};
    struct rules *rules = target;

    if (!rules_add(rules, slice_of(node->text), node->place, loader->error))
        return false;
    FOR_EACH (method, rules->items[rules->count - 1].methods) {
        struct nearest nearest = {.word = slice_of(*method)};

        if (method_is_known(*method))
            continue;
        for (size_t i = 0; i < COUNT_OF(usual); i++)
            nearest_offer(&nearest, usual[i]);
        return schema_fail(loader, node, "unknown method '%s'; did you mean '%s'?", *method,
                           nearest.best ? nearest.best : "*");
    }
    return true;
}

static bool read_deny(struct loader *loader, const struct node *node, void *target)
{
    return keys_read_restriction(loader, node, &((struct draft *)target)->service->deny);
}

static bool read_ask(struct loader *loader, const struct node *node, void *target)
{
    return keys_read_restriction(loader, node, &((struct draft *)target)->service->ask);
}

/* Keys are compared as a server writes them, so one that it might escape would be missed. */
static bool read_redact(struct loader *loader, const struct node *node, void *target)
{
    size_t len = 0;

    while (ascii_is_alnum(node->text[len]) || node->text[len] == '_' || node->text[len] == '-')
        len++;
    if (!len || node->text[len] || len > CONTENT_NAME_MAX)
        return schema_fail(loader, node,
                           "'redact' takes keys of up to " CONTENT_NAME_TEXT ", made of letters, "
                           "digits, '_' and '-', and not '%.64s'; each is found at any depth",
                           node->text);
    strings_add(&((struct draft *)target)->service->redact, node->text);
    return true;
}

static bool read_quiet(struct loader *loader, const struct node *node, void *target)
{
    return keys_read_restriction(loader, node, &((struct draft *)target)->service->quiet);
}

/* Only `none` may follow another value, and it wins in either order. */
static bool read_waived_by(struct loader *loader, const struct node *node, void *target)
{
    char **name = &((struct draft *)target)->service->content.waived_by;

    if (*name && (strcmp(*name, "none") == 0 || strcmp(*name, node->text) == 0))
        return true;
    if (*name && strcmp(node->text, "none") != 0)
        return schema_fail(loader, node, "'waived_by' is '%s' already; it can only become none",
                           *name);
    free(*name);
    *name = mem_strdup(node->text);
    return true;
}

/* One `budget` key. Its `per` is for the amounts beside it, and not for those of an `extend`. */
struct budget_key {
    struct budget *budgets; /* the service's */
    bool has_amount[BUDGET_KIND_COUNT], is_per_client;
};

static bool read_amount(struct loader *loader, const struct node *node, enum budget_kind kind,
                        struct budget_key *key)
{
    if (key->budgets[kind].text)
        return schema_fail(loader, node,
                           "this service has such a budget already; for a second, list the host in "
                           "another service");
    key->has_amount[kind] = true;
    return budget_parse(kind, slice_of(node->text), &key->budgets[kind], loader->error) ||
           source_location_prefix(node->place, loader->error);
}

static bool read_requests(struct loader *loader, const struct node *node, void *target)
{
    return read_amount(loader, node, BUDGET_REQUESTS, target);
}

static bool read_upload(struct loader *loader, const struct node *node, void *target)
{
    return read_amount(loader, node, BUDGET_UPLOAD, target);
}

static bool read_per(struct loader *loader, const struct node *node, void *target)
{
    struct budget_key *key = target;

    key->is_per_client = strcmp(node->text, "client") == 0;
    return key->is_per_client || strcmp(node->text, "policy") == 0 ||
           schema_fail(loader, node, "'per' is client or policy, not '%s'", node->text);
}

static bool read_budget(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"requests", read_requests, 0, KEY_TEXT | KEY_TENANT},
        {"upload", read_upload, 0, KEY_TEXT | KEY_TENANT},
        {"per", read_per, 0, KEY_TEXT | KEY_TENANT},
        {0},
    };
    struct budget_key key = {.budgets = ((struct draft *)target)->service->budgets};
    bool has_any = false;

    if (!schema_read(loader, node, "'budget'", keys, &key))
        return false;
    for (enum budget_kind kind = 0; kind < BUDGET_KIND_COUNT; kind++) {
        has_any |= key.has_amount[kind];
        key.budgets[kind].is_per_client |= key.has_amount[kind] && key.is_per_client;
    }
    return has_any || !key.is_per_client ||
           schema_fail(loader, node, "'per' needs 'requests' or 'upload' beside it");
}

static bool read_credential(struct loader *loader, const struct node *node, void *target)
{
    return keys_read_credential(loader, node, ((struct draft *)target)->service);
}

static bool read_require_credential(struct loader *loader, const struct node *node, void *target)
{
    bool wanted = false, done = schema_read_bool(loader, node, &wanted);
    struct service *service = ((struct draft *)target)->service;

    *(implicit_is_preset(loader) ? &service->expects_credential : &service->requires_credential) |=
        wanted;
    return done;
}

static bool read_issued_header(struct loader *loader, const struct node *node, void *target)
{
    if (!http_is_token(slice_of(node->text)))
        return schema_fail(loader, node,
                           "expected just the name of a header, such as Authorization");
    strings_add(&((struct draft *)target)->service->foreign_headers, node->text);
    return true;
}

static bool read_foreign_credentials(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"header", read_issued_header, 0, KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
        {0},
    };
    struct draft *draft = target;
    bool allows = slice_equal_nocase(slice_of(node->text), S("allow"));

    if (node->kind == NODE_MAP)
        return schema_read(loader, node, "'foreign_credentials'", keys, draft);
    if (!allows && !slice_equal_nocase(slice_of(node->text), S("deny")))
        return schema_fail(loader, node,
                           "'foreign_credentials' is allow, deny or {header: NAME}, not '%.64s'",
                           node->text ? node->text : "");
    if (draft->foreign_credentials_place.file &&
        allows != draft->service->allows_foreign_credentials)
        return schema_fail(loader, node, "'foreign_credentials' has another value at %s",
                           source_location_format(draft->foreign_credentials_place).text);
    draft->foreign_credentials_place = node->place;
    draft->service->allows_foreign_credentials = allows;
    return true;
}

static bool read_client_file(struct loader *loader, const struct node *node, void *target)
{
    char **path = target;

    if (strstr(node->text, "-----BEGIN"))
        return schema_fail(loader, node, "expected the path of a PEM file, and not its content");
    if (*path)
        return schema_fail(loader, node, "the service has a client certificate already");
    return (*path = loader_absolute_path(loader, node->text, node->place)) != NULL;
}

static bool pair_client_files(struct loader *loader, const struct node *service,
                              struct route *route)
{
    if (route->client_cert && !route->client_key)
        route->client_key = mem_strdup(route->client_cert);
    return route->client_cert || !route->client_key ||
           schema_fail(loader, schema_find(service, "client_key"),
                       "'client_key' needs 'client_cert' beside it");
}

static bool is_service_name(struct slice name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!ascii_is_alnum(name.ptr[i]) && !strchr("._-", name.ptr[i]))
            return false;
    return name.len > 0 && name.len <= SERVICE_NAME_MAX && name.ptr[0] != '-';
}

static bool define(struct loader *loader, const struct node *name, struct draft *draft)
{
    if (draft->is_defined)
        return schema_fail(loader, name,
                           "the service '%s' is already defined at %s; to add to it, say "
                           "'extend: true'",
                           name->text, source_location_format(draft->service->place).text);
    if (!schema_find(name->value, "hosts"))
        return schema_fail(loader, name, "the service '%s' needs 'hosts'", name->text);
    if (!schema_find(name->value, "allow"))
        return schema_fail(loader, name,
                           "the service '%s' needs 'allow': a list of rules, or the word all",
                           name->text);
    draft->is_defined = true;
    draft->service->place = name->place;
    return true;
}

static void note_keys(const struct loader *loader, const struct node *service,
                      const struct key *keys, struct draft *draft)
{
    for (const struct key *key = keys; key->name; key++) {
        const struct node *value = schema_find(service, key->name);
        bool ends_waiver = value && key->read == read_waived_by && value->kind == NODE_TEXT &&
                           strcmp(value->text, "none") == 0;

        if (value)
            confinement_note_key(loader, draft, ends_waiver ? KEY_NARROWS : key->flags,
                                 value->place);
    }
}

static bool read_service(struct loader *loader, const struct node *name)
{
    static const struct key keys[] = {
        {"hosts", read_host, 0, KEY_LIST | KEY_TEXT | KEY_TENANT | KEY_REACHES},
        {"allow", read_allow, 0, KEY_LIST | KEY_TEXT | KEY_TENANT | KEY_REACHES},
        {"deny", read_deny, 0, KEY_LIST | KEY_TEXT | KEY_TENANT | KEY_NARROWS},
        {"extend", schema_read_bool, offsetof(struct draft, is_being_extended),
         KEY_TEXT | KEY_TENANT | KEY_NARROWS},
        {"credential", read_credential, 0, KEY_LIST | KEY_TENANT},
        {"require_credential", read_require_credential, 0, KEY_TEXT | KEY_TENANT},
        {"credential_places", keys_read_places, 0, KEY_TENANT},
        {"foreign_credentials", read_foreign_credentials, 0, KEY_TENANT},
        {"ca_files", keys_read_ca_file, offsetof(struct draft, route.ca_files),
         KEY_LIST | KEY_TEXT},
        {"allow_addresses", keys_read_address_range, offsetof(struct draft, route.allow_addresses),
         KEY_LIST | KEY_TEXT},
        {"connect_to", keys_read_connect_to, offsetof(struct draft, route), 0},
        {"client_cert", read_client_file, offsetof(struct draft, route.client_cert), KEY_TEXT},
        {"client_key", read_client_file, offsetof(struct draft, route.client_key), KEY_TEXT},
        {"ask", read_ask, 0, KEY_LIST | KEY_TEXT | KEY_TENANT | KEY_REACHES},
        {"quiet", read_quiet, 0, KEY_LIST | KEY_TEXT | KEY_TENANT | KEY_NARROWS},
        {"budget", read_budget, 0, KEY_TENANT},
        {"forge", keys_read_forge, 0, KEY_TENANT},
        {"git", keys_read_git, 0, KEY_TENANT},
        {"lfs", keys_read_lfs, 0, KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"graphql", keys_read_graphql, 0, KEY_TENANT},
        {"mcp", keys_read_mcp, 0, KEY_TENANT},
        {"json", keys_read_json, 0, KEY_LIST | KEY_TENANT | KEY_NARROWS},
        {"scan", keys_read_scan, 0, KEY_TEXT | KEY_TENANT},
        {"redact", read_redact, 0, KEY_LIST | KEY_TEXT | KEY_TENANT | KEY_NARROWS},
        {"body_limit", keys_read_body_limit, 0, KEY_TEXT | KEY_TENANT},
        {"waived_by", read_waived_by, 0, KEY_TEXT | KEY_TENANT},
        {0},
    };

    if (!is_service_name(slice_of(name->text)))
        return schema_fail(loader, name,
                           "bad service name '%.64s': use up to %d letters, digits, '.', '_' and "
                           "'-', with no '-' first",
                           name->text, SERVICE_NAME_MAX);
    if (schema_is_true(schema_find(name->value, "extend")) &&
        implicit_passes_over(loader, slice_of(name->text), name->place))
        return true;

    struct draft *draft = loader_draft(loader, slice_of(name->text), name->place);
    AUTO_FREE char *what = mem_format("the service '%s'", name->text);

    draft->is_being_extended = false;
    note_keys(loader, name->value, keys, draft);
    return schema_read(loader, name->value, what, keys, draft) &&
           pair_client_files(loader, name->value, &draft->route) &&
           (draft->is_being_extended || define(loader, name, draft));
}

bool keys_read_services(struct loader *loader, const struct node *node, UNUSED void *target)
{
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return schema_fail(loader, node,
                           "'services' must be a mapping from names to services, such as "
                           "'docs: {hosts: docs.example.com, allow: all}'");
    FOR_EACH (name, node->children)
        if (!read_service(loader, *name))
            return false;
    return true;
}
