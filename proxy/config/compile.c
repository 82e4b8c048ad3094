/* Compiling: from a bundle to rules. Everything is put in an order that does not depend on how it
 * was written, each service gets its route, and the hosts are indexed. Pure. */
#include "config/confinement.h"
#include "config/forge_repositories.h"

/* RFC 1918, where a company's mirror or forge usually is. Loopback and link-local stay closed. */
static const struct address_range private_ranges[] = {
    {{AF_INET, {10}}, 8},
    {{AF_INET, {172, 16}}, 12},
    {{AF_INET, {192, 168}}, 16},
};

static void open_private_ranges(struct draft *draft)
{
    for (size_t i = 0; i < COUNT_OF(private_ranges); i++)
        VEC_PUSH(draft->route.allow_addresses, private_ranges[i]);
}

/* A run starts only if the user knows these hosts' keys, so their addresses may be private. */
static bool add_ssh_tunnels(struct loader *loader)
{
    const struct source_location place = {.file = "ssh.hosts"};

    if (!loader->bundle->ssh_tunnels.count)
        return true;

    struct draft *draft = loader_draft(loader, S(POLICY_SSH), place);

    if (draft->is_defined)
        return source_location_error(draft->service->place, loader->error,
                                     "the name '" POLICY_SSH "' is kept for 'ssh'; choose another");
    draft->is_defined = true;
    open_private_ranges(draft);
    FOR_EACH (tunnel, loader->bundle->ssh_tunnels) {
        struct host host = {.kind = HOST_OWN_RULES, .place = place};
        struct slice text = slice_of(*tunnel);

        if (!host_parse(&text, &host, loader->error) ||
            !rules_add(&host.allow, S("all"), place, loader->error))
            return false;
        VEC_PUSH(draft->service->hosts, host);
    }
    return true;
}

static void add_registry(struct loader *loader, const struct bundle_registry *registry)
{
    struct draft *draft = loader_draft(loader, slice_of(registry->service),
                                       (struct source_location){.file = "--policy"});

    if (registry->is_chosen)
        open_private_ranges(draft);
    if (!registry->variable)
        return;

    struct credential credential = {
        .name = mem_strdup(registry->variable),
        .env = mem_strdup(registry->variable),
        .placeholder = registry->placeholder ? mem_strdup(registry->placeholder) : NULL,
        .place = draft->service->place,
    };

    VEC_PUSH(credential.sources,
             (struct secret_source){.kind = SOURCE_SETTING,
                                    .name = mem_strdup(registry->setting),
                                    .value = registry->token ? mem_strdup(registry->token) : NULL});
    VEC_PUSH(draft->service->credentials, credential);
}

static int compare_services(const void *a, const void *b)
{
    return strcmp((*(struct service *const *)a)->name, (*(struct service *const *)b)->name);
}

static int compare_credentials(const void *a, const void *b)
{
    return strcmp(((const struct credential *)a)->name, ((const struct credential *)b)->name);
}

/* A route, and the text by which an equal one is found. */
struct known_route {
    struct hash_table_entry entry;
    const struct route *route;
    char *key;
};

static char *route_key(const struct route *route)
{
    AUTO_BUF struct buf key = {0};

    FOR_EACH (file, route->ca_files)
        buf_format(&key, "%zu:%s", strlen(*file), *file);
    FOR_EACH (range, route->allow_addresses)
        buf_format(&key, " %s/%u", address_format(&range->base).text, range->prefix);
    FOR_EACH (redirect, route->connect_to)
        buf_format(&key, " %d,%s,%u>%s,%u", (int)redirect->from.kind, redirect->from.host.text,
                   redirect->from.port, redirect->to.host.text, redirect->to.port);
    if (route->client_cert)
        buf_format(&key, " as %zu:%s%s", strlen(route->client_cert), route->client_cert,
                   route->client_key);
    return slice_dup(buf_slice(&key));
}

/* `upstream` with these additions. Equal routes are one object, so that they share connections. */
static const struct route *find_route(struct loader *loader, struct hash_table *known,
                                      const struct route *additions)
{
    char *key = route_key(additions);
    struct hash_table_entry *entry = hash_table_find(known, slice_of(key));

    if (entry) {
        free(key);
        return CONTAINER_OF(entry, struct known_route, entry)->route;
    }

    struct known_route *fresh = NEW(struct known_route);
    struct route *route = NEW(struct route);

    route_extend(route, &loader->upstream);
    route_extend(route, additions);
    VEC_PUSH(loader->policy->routes, route);
    *fresh = (struct known_route){.route = route, .key = key};
    hash_table_add(known, &fresh->entry, slice_of(key));
    return route;
}

static void assign_routes(struct loader *loader)
{
    struct hash_table known = {0};
    const struct route *plain = find_route(loader, &known, &(struct route){0});

    FOR_EACH_DRAFT (draft, loader) {
        draft->service->route = find_route(loader, &known, &draft->route);
        draft->service->has_own_route = draft->service->route != plain;
    }
    for (struct hash_table_entry *entry = known.oldest; entry;) {
        struct known_route *each = CONTAINER_OF(entry, struct known_route, entry);

        entry = entry->newer;
        free(each->key);
        free(each);
    }
    hash_table_free(&known);
}

/* Whether some request could match both. */
static bool overlap(const struct host *a, const struct host *b)
{
    return a->endpoint.scheme == b->endpoint.scheme && a->endpoint.port == b->endpoint.port &&
           host_names_overlap(a, b);
}

/* Whether anything but a --secret names this host. An --allow within the service of a --secret,
 * which is what a refusal suggests, only adds to the reads. */
static bool is_named(const struct policy *policy, const struct host *host)
{
    FOR_EACH (service, policy->services)
        FOR_EACH (other, (*service)->hosts)
            if (!(*service)->is_follower && overlap(host, other))
                return true;
    return false;
}

static bool index_hosts(struct loader *loader, struct service *service)
{
    FOR_EACH (host, service->hosts) {
        if (host->kind == HOST_FOLLOWS && !is_named(loader->policy, host) &&
            !rules_add(&host->allow, S("GET /**"), host->place, loader->error))
            return false;
        host->service = service;
        host_index_add(&loader->policy->index, host);
    }
    return true;
}

/* A tenant waives nothing of the operator's. */
static void apply_waiver(const struct bundle *bundle, const struct draft *draft)
{
    struct content_rules *rules = &draft->service->content;
    const char *waiver = content_rules_waiver(rules);

    if (!waiver)
        return;
    FOR_EACH (document, bundle->documents) {
        const struct node *name = schema_find(document->tree.root, "name");

        if (name && name->kind == NODE_TEXT && strcmp(name->text, waiver) == 0 &&
            (!document->is_confined || confinement_owns(draft))) {
            content_rules_free(rules);
            *rules = (struct content_rules){0};
            return;
        }
    }
}

static bool finish_services(struct loader *loader)
{
    struct policy *policy = loader->policy;

    FOR_EACH_DRAFT (draft, loader)
        if (!draft->is_defined)
            return loader_no_such_service(loader, slice_of(draft->service->name),
                                          draft->service->place, "extend");
    assign_routes(loader);
    if (!confinement_finish(loader))
        return false;
    FOR_EACH_DRAFT (draft, loader)
        apply_waiver(loader->bundle, draft);
    VEC_SORT(policy->services, compare_services);
    FOR_EACH (service, policy->services) {
        rules_sort(&(*service)->allow);
        rules_sort(&(*service)->deny);
        rules_sort(&(*service)->ask);
        content_rules_sort(&(*service)->content);
        VEC_SORT((*service)->credentials, compare_credentials);
        if (!index_hosts(loader, *service))
            return false;
    }
    return true;
}

static bool add_unlisted(struct loader *loader, bool asks)
{
    struct service *service = loader->policy->unlisted = NEW(struct service);

    *service = (struct service){.name = mem_strdup(asks ? POLICY_ASKER : POLICY_LEARNER),
                                .route = loader->policy->routes.items[0],
                                .place.file = asks ? "--ask" : "--learn"};
    return !asks || rules_add(&service->ask, S("all"), service->place, loader->error);
}

bool loader_compile(struct loader *loader)
{
    struct bundle *bundle = loader->bundle;

    loader->policy->labels = bundle->labels;
    bundle->labels = (struct strings){0};
    FOR_EACH (document, bundle->documents) {
        loader->document = document;
        if (!keys_read_rules(loader, document->tree.root, loader->policy))
            return false;
    }
    loader->document = NULL;
    FOR_EACH (registry, bundle->registries)
        add_registry(loader, registry);
    if (!add_ssh_tunnels(loader) || !loader_add_options(loader) || !loader_apply_secrets(loader) ||
        !finish_services(loader) || !loader_finish_forges(loader))
        return false;
    session_rules_finish(&loader->policy->session, &bundle->session_keys);
    loader->policy->is_live = bundle->is_live;
    return !(bundle->learns || bundle->asks) || add_unlisted(loader, bundle->asks);
}

struct policy *policy_compile(struct bundle *bundle, struct error *error)
{
    AUTO_POLICY struct policy *policy = NEW(struct policy);
    CLEANUP(loader_free)
    struct loader loader = {.policy = policy, .bundle = bundle, .error = error};

    return loader_compile(&loader) ? STEAL(policy) : NULL;
}
