/* pnpm, Yarn, bun and corepack. Each keeps the registries that its own settings name. Where those
 * name none, it is pointed at npm's, unless that is the public one. */
#include "base/encode.h"
#include "registry/npm.h"
#include "registry/pnpm.h"
#include "registry/settings_tree.h"

#define YARN_DEFAULT "https://registry.yarnpkg.com"

struct clients {
    struct registry_scan *scan;
    struct npm_registries *npm;
    struct registry *first;    /* the first main registry that a client's own settings name */
    bool has_yarn_registry;    /* of the user's choice, for either Yarn */
    struct settings_tree yarn; /* the user's .yarnrc.yml, for Yarn 2 and later */
    cJSON *yarn_inside;
};

static void note_main(struct clients *clients, struct registry *registry)
{
    if (!clients->first)
        clients->first = registry;
}

/* Settings with npm's keys, which go to the home's file `inside`. The logins go to .npmrc, which
 * pnpm and Yarn 1 read too. */
static bool add_rc(struct clients *clients, const struct tool_config *own, const char *inside)
{
    struct registry_scan *scan = clients->scan;

    FOR_EACH (setting, own->all)
        if (setting->key[0] == '/' && !tool_config_find(&scan->settings, setting->key))
            tool_config_add(&scan->settings, slice_of(setting->key), slice_of(setting->value),
                            setting->origin);
    FOR_EACH (registry, scan->registries)
        npm_add_secret(scan, *registry);
    FOR_EACH (setting, own->all) {
        bool is_main = strcmp(setting->key, "registry") == 0;

        if (!is_main && !npm_is_scope_key(setting->key))
            continue;

        struct registry *registry = npm_add_registry(scan, setting->value, setting->origin);

        if (!registry)
            return false;
        npm_add_line(scan, inside, setting->key, registry);
        if (is_main)
            note_main(clients, registry);
    }
    return true;
}

/* None of the settings yet, but the same trust. */
static struct tool_config empty_settings(const struct registry_scan *scan)
{
    return (struct tool_config){.writable = scan->settings.writable,
                                .inputs = scan->settings.inputs,
                                .ignored = scan->settings.ignored};
}

/* Up to version 10 pnpm reads `rc`, and later auth.ini and config.yaml. */
static bool add_pnpm(struct clients *clients)
{
    struct registry_scan *scan = clients->scan;
    CLEANUP(tool_config_free)
    struct tool_config older = empty_settings(scan), newer = empty_settings(scan);

    return pnpm_read_settings(scan, &older, &newer) &&
           add_rc(clients, &newer, ".config/pnpm/auth.ini") &&
           add_rc(clients, &older, ".config/pnpm/rc");
}

static bool add_yarn_1(struct clients *clients, const char *home)
{
    CLEANUP(tool_config_free) struct tool_config own = empty_settings(clients->scan);

    if (!tool_config_add_file(&own, home, ".yarnrc", DIALECT_YARN, clients->scan->error))
        return false;
    clients->has_yarn_registry |= tool_config_find(&own, "registry") != NULL;
    return add_rc(clients, &own, ".yarnrc");
}

static const char *const variables[] = {
    "YARN_REGISTRY",        "YARN_NPM_REGISTRY_SERVER", "pnpm_config_registry",
    "PNPM_CONFIG_REGISTRY", "BUN_CONFIG_REGISTRY",      "COREPACK_NPM_REGISTRY",
};

static bool add_variables(struct clients *clients)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        AUTO_BUF struct buf inside = {0};

        if (!slice_of(value).len)
            continue;

        struct registry *registry = npm_add_registry(clients->scan, value, variables[i]);

        if (!registry)
            return false;
        npm_add_url(&inside, registry);
        registry_scan_set(clients->scan, variables[i], buf_string(&inside));
        note_main(clients, registry);
        clients->has_yarn_registry |= variables[i][0] == 'Y';
    }
    return true;
}

/* bun's registry is a URL, or a table with the URL and the credentials. */

static void add_bun_value(struct buf *out, const cJSON *value)
{
    struct slice text = slice_of(cJSON_GetStringValue(value));

    buf_add(out, slice_skip(&text, S("$")) ? slice_of(getenv(text.ptr)) : text);
}

static bool rewrite_bun_registry(struct registry_scan *scan, const struct settings_tree *tree,
                                 const cJSON *entry, cJSON *parent, struct registry **added)
{
    const cJSON *value = cJSON_IsObject(entry) ? json_member(entry, "url") : entry;
    CLEANUP(buf_wipe) struct buf url = {0}, token = {0}, password = {0};
    AUTO_BUF struct buf user = {0}, inside = {0};

    add_bun_value(&url, value);
    if (!buf_len(&url))
        return true;

    const char *source = settings_tree_origin(tree, value);
    struct registry *registry = registry_scan_add(scan, buf_slice(&url), source);

    if (!registry)
        return false;
    add_bun_value(&token, json_member(entry, "token"));
    add_bun_value(&user, json_member(entry, "username"));
    add_bun_value(&password, json_member(entry, "password"));

    cJSON *table = json_set(parent, entry->string, cJSON_CreateObject());
    bool has_token = buf_len(&token) > 0;

    *added = registry;
    if (has_token || buf_len(&password)) {
        if (registry->secret)
            registry = registry_scan_add_again(scan, registry);
        if (has_token) {
            npm_set_secret(registry, NPM_AUTH_TOKEN, buf_slice(&token), source);
        } else {
            registry_set_login(registry, buf_slice(&user), buf_slice(&password), source);
            json_set_text(table, "username", buf_string(&user));
        }
        settings_tree_set_placeholder(table, has_token ? "token" : "password", "", registry);
        buf_format(&inside, "%s%s", registry->origin, registry->path);
    } else {
        npm_add_url(&inside, registry);
    }
    buf_add_byte(&inside, '/');
    json_set_text(table, "url", buf_string(&inside));
    return true;
}

static bool add_bun(struct clients *clients, const char *home)
{
    struct registry_scan *scan = clients->scan;
    CLEANUP(settings_tree_free) struct settings_tree tree = {0}, inside = {json_new_object(), {0}};
    struct registry *registry = NULL;

    if (!settings_tree_add_file(&tree, scan, getenv("XDG_CONFIG_HOME"), ".bunfig.toml",
                                SETTINGS_TOML) ||
        !settings_tree_add_file(&tree, scan, home, ".bunfig.toml", SETTINGS_TOML))
        return false;

    const cJSON *install = json_member(tree.root, "install");
    const cJSON *entry = json_member(install, "registry");
    cJSON *table = json_set(inside.root, "install", cJSON_CreateObject());
    cJSON *scopes = json_set(table, "scopes", cJSON_CreateObject());

    if (entry && !rewrite_bun_registry(scan, &tree, entry, table, &registry))
        return false;
    note_main(clients, registry);
    FOR_EACH_MEMBER (scope, json_member(install, "scopes"))
        if (!rewrite_bun_registry(scan, &tree, scope, scopes, &registry))
            return false;
    if (registry) {
        registry_scan_supersede(scan, "XDG_CONFIG_HOME");
        settings_tree_add_home_file(inside.root, scan, ".bunfig.toml", SETTINGS_TOML);
    }
    return true;
}

/* Yarn 2 and later read nothing of npm's. */

static void take_yarn_secret(const struct settings_tree *tree, const cJSON *entry,
                             struct registry *registry)
{
    bool has_token = json_text(entry, "npmAuthToken") != NULL;
    const cJSON *value = json_member(entry, has_token ? "npmAuthToken" : "npmAuthIdent");
    CLEANUP(buf_wipe) struct buf text = {0};

    if (!cJSON_IsString(value))
        return;
    tool_config_expand(&text, slice_of(value->valuestring), "${");

    const char *source = settings_tree_origin(tree, value);
    struct slice password = buf_slice(&text), user;

    if (!has_token && slice_split(&password, ':', &user))
        registry_set_login(registry, user, password, source);
    else
        npm_set_secret(registry, has_token ? NPM_AUTH_TOKEN : NPM_AUTH_PAIR, buf_slice(&text),
                       source);
}

/* The keys of npmRegistries may lack the scheme, and may end in a slash. */
static void find_yarn_secret(const struct settings_tree *tree, struct registry *registry)
{
    AUTO_FREE char *url = mem_format("%s%s", registry->origin, registry->path);

    FOR_EACH_MEMBER (entry, json_member(tree->root, "npmRegistries")) {
        struct slice key = slice_of(entry->string);

        if (slice_ends(key, S("/")))
            key.len--;
        if (slice_equal(key, slice_of(url)) || slice_equal(key, slice_of(strchr(url, '/'))))
            take_yarn_secret(tree, entry, registry);
    }
}

/* A token goes under its registry's URL, so that it is not offered to one that a project names. */
static void add_yarn_login(struct clients *clients, const struct registry *registry)
{
    if (!registry->secret)
        return;

    AUTO_FREE char *url = mem_format("%s%s", registry->origin, registry->path);
    cJSON *entry = json_set(settings_tree_table(clients->yarn_inside, "npmRegistries"), url,
                            cJSON_CreateObject());
    AUTO_BUF struct buf user = {0};

    if (registry->user && decode_percent(&user, slice_of(registry->user)))
        buf_add_byte(&user, ':');
    settings_tree_set_placeholder(
        entry,
        registry->user || registry->npm_auth == NPM_AUTH_PAIR ? "npmAuthIdent" : "npmAuthToken",
        buf_string(&user), registry);
    json_set(entry, "npmAlwaysAuth", cJSON_CreateTrue());
}

/* `scope` is a name with no @, or NULL for the main registry. The first choice for each stays. */
static void point_yarn(struct clients *clients, const char *scope, const struct registry *registry)
{
    cJSON *entry = clients->yarn_inside;
    AUTO_FREE char *url = mem_format("%s%s", registry->origin, registry->path);

    if (scope)
        entry = settings_tree_table(settings_tree_table(entry, "npmScopes"), scope);
    if (json_member(entry, "npmRegistryServer"))
        return;
    json_set_text(entry, "npmRegistryServer", url);
    add_yarn_login(clients, registry);
}

static bool add_yarn_entry(struct clients *clients, const char *scope, const cJSON *entry)
{
    const struct settings_tree *tree = &clients->yarn;
    const cJSON *value = json_member(entry, "npmRegistryServer");
    CLEANUP(buf_wipe) struct buf url = {0};

    if (!cJSON_IsString(value))
        return true;
    tool_config_expand(&url, slice_of(value->valuestring), "${");

    struct registry *registry =
        registry_scan_add(clients->scan, buf_slice(&url), settings_tree_origin(tree, value));

    if (!registry)
        return false;
    if (scope)
        take_yarn_secret(tree, entry, registry);
    find_yarn_secret(tree, registry);
    take_yarn_secret(tree, tree->root, registry);
    point_yarn(clients, scope, registry);
    if (!scope) {
        note_main(clients, registry);
        clients->has_yarn_registry = true;
    }
    return true;
}

static bool add_yarn(struct clients *clients, const char *home)
{
    struct settings_tree *tree = &clients->yarn;

    settings_tree_add_variable(tree, "YARN_NPM_REGISTRY_SERVER", "npmRegistryServer", NULL);
    settings_tree_add_variable(tree, "YARN_NPM_AUTH_TOKEN", "npmAuthToken", NULL);
    settings_tree_add_variable(tree, "YARN_NPM_AUTH_IDENT", "npmAuthIdent", NULL);
    if (!settings_tree_add_file(tree, clients->scan, home, ".yarnrc.yml", SETTINGS_YAML) ||
        !add_yarn_entry(clients, NULL, tree->root))
        return false;
    FOR_EACH_MEMBER (scope, json_member(tree->root, "npmScopes"))
        if (!add_yarn_entry(clients, scope->string, scope))
            return false;
    return true;
}

/* Lock files of Yarn 1 name this host whatever the settings say. It is a front for npm's public
 * registry, and Yarn 1 presents the token of that one to both. */
static void add_yarn_default(struct clients *clients)
{
    const struct registry *main = clients->npm->main;
    struct registry *registry = mem_must(npm_add_registry(clients->scan, YARN_DEFAULT, NULL));

    find_yarn_secret(&clients->yarn, registry);
    if (main->secret && !registry->secret && npm_is_public(clients->scan, main)) {
        npm_set_secret(registry, main->npm_auth, slice_of(main->secret), main->source);
        free(registry->variable);
        registry->variable = mem_strdup(main->variable);
    }
    add_yarn_login(clients, registry);
}

/* corepack reads only variables, and takes no user and password that are already in base64. */
static void point_corepack(struct registry_scan *scan, struct registry *registry)
{
    AUTO_FREE char *url = mem_format("%s%s", registry->origin, registry->path);
    CLEANUP(buf_wipe) struct buf pair = {0};
    struct slice password, user;

    registry_scan_set(scan, "COREPACK_NPM_REGISTRY", url);
    if (registry->npm_auth == NPM_AUTH_PAIR) {
        const char *source = registry->source;

        if (!decode_base64(&pair, slice_of(registry->secret)))
            return;
        password = buf_slice(&pair);
        if (!slice_split(&password, ':', &user) || !password.len)
            return;
        registry = registry_scan_add_again(scan, registry);
        registry_set_secret(registry, password, source);
    } else if (registry->user && decode_percent(&pair, slice_of(registry->user))) {
        user = buf_slice(&pair);
    } else {
        if (registry->secret)
            registry_scan_set_placeholder(scan, "COREPACK_NPM_TOKEN", registry);
        return;
    }

    AUTO_FREE char *name = slice_dup(user);

    registry_scan_set(scan, "COREPACK_NPM_USERNAME", name);
    registry_scan_set_placeholder(scan, "COREPACK_NPM_PASSWORD", registry);
}

static bool add_corepack(struct clients *clients)
{
    struct registry_scan *scan = clients->scan;
    struct slice own = slice_of(scan->overrides.count ? NULL : getenv("COREPACK_NPM_REGISTRY"));
    struct registry *registry =
        own.len ? registry_scan_add(scan, own, "COREPACK_NPM_REGISTRY") : clients->npm->main;

    if (!registry)
        return false;
    if (own.len)
        npm_set_secret(registry, NPM_AUTH_TOKEN, slice_of(getenv("COREPACK_NPM_TOKEN")),
                       "COREPACK_NPM_TOKEN");
    if (own.len || !clients->npm->keeps_defaults)
        point_corepack(scan, registry);
    registry_scan_add_companion(scan, "repo.yarnpkg.com");
    return true;
}

static bool add_own_settings(struct clients *clients)
{
    const char *home = getenv("HOME");

    return add_pnpm(clients) && add_yarn_1(clients, home) && add_variables(clients) &&
           add_yarn(clients, home) && add_bun(clients, home);
}

static bool add_clients(struct clients *clients)
{
    struct registry_scan *scan = clients->scan;
    struct npm_registries *npm = clients->npm;

    if (!scan->overrides.count && !add_own_settings(clients))
        return false;
    if (!npm->main)
        npm->main = clients->first ? clients->first : npm_add_registry(scan, YARN_DEFAULT, NULL);
    if (!scan->overrides.count &&
        (!npm->main->is_chosen || (npm->has_yarn && !clients->has_yarn_registry)))
        add_yarn_default(clients);
    if (!npm->keeps_defaults)
        point_yarn(clients, NULL, npm->main);
    FOR_EACH (scope, npm->scopes) {
        AUTO_FREE char *name =
            slice_dup((struct slice){scope->key + 1, strcspn(scope->key, ":") - 1});

        point_yarn(clients, name, scope->registry);
    }
    if (clients->yarn_inside->child)
        settings_tree_add_home_file(clients->yarn_inside, scan, ".yarnrc.yml", SETTINGS_YAML);
    return add_corepack(clients);
}

bool npm_add_other_clients(struct registry_scan *scan, struct npm_registries *found)
{
    struct clients clients = {scan, found, .yarn_inside = json_new_object()};
    bool done = add_clients(&clients);

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        registry_scan_supersede(scan, variables[i]);

    /* Yarn would make these two calls on its own, and each would be denied. */
    registry_scan_set(scan, "YARN_ENABLE_TELEMETRY", "0");
    registry_scan_add_home_file(scan, ".yarnrc", S("disable-self-update-check true\n"));
    settings_tree_free(&clients.yarn);
    cJSON_Delete(clients.yarn_inside);
    return done;
}
