#include "config/forge_repositories.h"

#include "config/schema.h"

static const struct forge_preset {
    const char *name, *host;
} forge_presets[] = {{"github-write", "github.com"}, {"gitlab", "gitlab.com"}};

static const struct source_location push_place = {.file = "--push"};

static const struct forge_preset *find_preset(const char *name)
{
    struct slice rest = slice_of(name), preset;
    bool has_value = slice_split(&rest, '=', &preset);

    for (size_t i = 0; has_value && i < COUNT_OF(forge_presets); i++)
        if (slice_equal(preset, slice_of(forge_presets[i].name)))
            return &forge_presets[i];
    return NULL;
}

const char *loader_forge_preset(const char *name)
{
    const struct forge_preset *preset = find_preset(name);

    return preset ? preset->name : NULL;
}

static void add_once(struct strings *list, const char *text)
{
    if (!strings_contain(list, text))
        strings_add(list, text);
}

/* The REPOSITORY of `HOST/REPOSITORY`; or NULL if it is on another host. */
static const char *repository_on(const char *host, const char *place)
{
    struct slice rest = slice_of(place), own;

    return slice_split(&rest, '/', &own) && slice_equal_nocase(own, slice_of(host)) ? rest.ptr
                                                                                    : NULL;
}

/* Resolving. */

static const struct node *member(const struct node *map, const char *name)
{
    return map && map->kind == NODE_MAP ? schema_find(map, name) : NULL;
}

/* Those of a confined tenant are left out. */
static void list_forge_hosts(const struct bundle *bundle, struct strings *hosts)
{
    FOR_EACH (document, bundle->documents) {
        const struct node *services = member(document->tree.root, "services");

        if (!services || document->is_confined)
            continue;
        FOR_EACH (name, services->children) {
            const struct node *host = member(member((*name)->value, "forge"), "host");

            if (host && host->kind == NODE_TEXT)
                add_once(hosts, host->text);
        }
    }
}

static bool has_operators_rule(const struct bundle *bundle, const char *host)
{
    CLEANUP(strings_free) struct strings hosts = {0};

    list_forge_hosts(bundle, &hosts);
    FOR_EACH (each, hosts)
        if (slice_equal_nocase(slice_of(*each), slice_of(host)))
            return true;
    return false;
}

bool loader_name_repository(struct loader *loader, const char *name, struct source_location place)
{
    const struct forge_preset *preset = find_preset(name);
    struct slice pattern = slice_of(strchr(name, '=') + 1);

    if (slice_ends(pattern, S(".git")))
        pattern.len -= strlen(".git");
    if (!forge_is_pattern(pattern))
        return source_location_error(place, loader->error,
                                     "after '%s=', write OWNER/REPO, OWNER/* or */*", preset->name);
    if (loader->is_confined && has_operators_rule(loader->bundle, preset->host))
        return source_location_error(place, loader->error,
                                     "the operator has a forge rule for %s, to which a tenant can "
                                     "add no repository",
                                     preset->host);

    AUTO_FREE char *whole = mem_format("%s/%.*s", preset->host, SLICE_ARG(pattern));

    add_once(&loader->bundle->repositories, whole);
    return true;
}

static void add_remotes(struct loader *loader)
{
    const struct policy_options *options = loader->options;
    CLEANUP(strings_free) struct strings hosts = {0}, remotes = {0};

    list_forge_hosts(loader->bundle, &hosts);
    if (hosts.count && options->list_remotes)
        options->list_remotes(options->state_folder, &remotes);
    FOR_EACH (remote, remotes)
        FOR_EACH (host, hosts)
            if (forge_is_repository(slice_of(repository_on(*host, *remote))))
                add_once(&loader->bundle->repositories, *remote);
}

/* As for git, a name is a branch's unless it is given in full, and a colon before it deletes. */
static bool add_push(struct loader *loader, struct slice ref)
{
    bool deletes = slice_skip(&ref, S(":"));

    if (!ref.len || slice_contains(ref, S(":")) || slice_contains(ref, S(" ")) ||
        slice_starts(ref, S("+")) || !http_is_field_value(ref))
        return source_location_error(push_place, loader->error,
                                     "expected one ref, such as main or 'refs/tags/v*'; or :REF, "
                                     "to let it be deleted");
    VEC_PUSH(loader->bundle->pushes,
             mem_format("%s%s%.*s", deletes ? ":" : "",
                        slice_starts(ref, S("refs/")) ? "" : "refs/heads/", SLICE_ARG(ref)));
    return true;
}

bool loader_resolve_forges(struct loader *loader)
{
    add_remotes(loader);
    strings_sort(&loader->bundle->repositories);
    FOR_EACH (ref, loader->options->pushes)
        if (!add_push(loader, slice_of(*ref)))
            return false;
    return true;
}

/* Compiling. */

static char *compose_advice(const struct forge_rule *rule)
{
    AUTO_BUF struct buf text = {0};

    buf_format(&text, "writes to %s may go to %s", rule->host,
               rule->repositories.count ? "" : "no repository");
    FOR_EACH (each, rule->repositories)
        buf_format(&text, "%s%s", each == rule->repositories.items ? "" : ", ", *each);
    for (size_t i = 0; i < COUNT_OF(forge_presets); i++)
        if (strcmp(rule->host, forge_presets[i].host) == 0)
            return mem_format("%s; to name %s, %s %s=OWNER/REPO", buf_string(&text),
                              rule->repositories.count ? "another" : "one",
                              rule->is_tenants ? "have the policy include" : "add -p",
                              forge_presets[i].name);
    return mem_format("%s; name more in the forge rule's 'repositories'", buf_string(&text));
}

static void finish_forge(const struct bundle *bundle, struct forge_rule *rule)
{
    FOR_EACH (place, bundle->repositories) {
        const char *repository = repository_on(rule->host, *place);

        if (repository)
            add_once(&rule->repositories, repository);
    }
    strings_sort(&rule->repositories);
    rule->api_host = mem_format("%s%s", rule->type == FORGE_GITLAB ? "" : "api.", rule->host);
    rule->is_tenants = bundle->has_tenant;
    rule->advice = compose_advice(rule);
    rule->may_ask = bundle->is_live;
}

static bool grant_pushes(struct loader *loader, struct git_rule *rule)
{
    FOR_EACH (ref, loader->bundle->pushes)
        if (!wildcards_add(**ref == ':' ? &rule->deletable : &rule->push, *ref + (**ref == ':'),
                           loader->error))
            return source_location_prefix(push_place, loader->error);
    return true;
}

bool loader_finish_forges(struct loader *loader)
{
    FOR_EACH (service, loader->policy->services) {
        FOR_EACH (rule, (*service)->content) {
            if (rule->kind == CONTENT_FORGE)
                finish_forge(loader->bundle, &rule->forge);
            if ((rule->kind == CONTENT_FORGE || rule->kind == CONTENT_GIT) &&
                !grant_pushes(loader, &rule->git))
                return false;
        }
    }
    return true;
}
