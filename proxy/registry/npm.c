/* npm's registries: the main one, and one for each scope that has its own. */
#include "registry/npm.h"

#include <unistd.h>

#include "base/ascii.h"
#include "base/encode.h"
#include "registry/run_tool.h"

/* The key that a variable sets, if it is one of npm's. */
static bool parse_variable(const char *name, struct slice *key)
{
    *key = slice_of(name);
    return slice_equal_nocase(slice_take(key, strlen("npm_config_")), S("npm_config_"));
}

static void add_variables(struct registry_scan *scan)
{
    CLEANUP(strings_free) struct strings names = {0};
    struct slice key;

    for (char **variable = environ; *variable; variable++)
        VEC_PUSH(names, slice_dup(variable_name(*variable)));
    FOR_EACH (name, names) {
        if (!parse_variable(*name, &key) || !slice_of(getenv(*name)).len)
            continue;

        AUTO_FREE char *lower = slice_dup(key);

        for (char *c = lower; *c && lower[0] != '/'; c++)
            *c = ascii_lower(*c);
        tool_config_add_variable(&scan->settings, *name, lower);
        if (slice_ends(slice_of(lower), S("registry")) || strcmp(lower, "userconfig") == 0)
            registry_scan_supersede(scan, *name);
    }
}

static const char *value_of(const struct registry_scan *scan, const char *key)
{
    const struct user_setting *setting = tool_config_find(&scan->settings, key);

    return setting ? setting->value : NULL;
}

/* A setting that names a file or a folder, for free(); or NULL. */
static char *path_of(const struct registry_scan *scan, const char *key)
{
    struct slice value = slice_of(value_of(scan, key));
    AUTO_BUF struct buf path = {0};

    if (slice_skip(&value, S("~/")))
        tool_config_expand(&path, S("${HOME}/"), "${");
    tool_config_expand(&path, value, "${");
    return buf_len(&path) ? slice_dup(buf_slice(&path)) : NULL;
}

/* What `npm config set --global` writes, for free(); or NULL. The sandbox may hide that file. */
static char *find_global_file(const struct registry_scan *scan)
{
    AUTO_FREE char *prefix = path_of(scan, "prefix");

    if (value_of(scan, "globalconfig"))
        return path_of(scan, "globalconfig");
    if (!prefix)
        prefix = tool_find_installation(&scan->settings, "node", "node");
    return prefix ? mem_format("%s/etc/npmrc", prefix) : NULL;
}

static bool add_users_settings(struct registry_scan *scan, const char *file)
{
    if (!tool_config_add_file(&scan->settings, file ? file : getenv("HOME"), file ? NULL : ".npmrc",
                              DIALECT_PLAIN, scan->error))
        return false;
    add_variables(scan);
    return true;
}

/* The variables, and then the user's file, say where the next file is, and also overrule it. */
static bool read_settings(struct registry_scan *scan)
{
    add_variables(scan);

    AUTO_FREE char *user = path_of(scan, "userconfig");

    if (!add_users_settings(scan, user))
        return false;

    AUTO_FREE char *global = find_global_file(scan);

    return tool_config_add_file(&scan->settings, global, NULL, DIALECT_PLAIN, scan->error) &&
           add_users_settings(scan, user);
}

/* The registry's URL as keys spell it: `//host/path`. */
static char *key_of(const struct registry *registry)
{
    return mem_format("%s%s", strchr(registry->origin, '/'), registry->path);
}

/* Append the `field` that is set for the registry's path, or else the nearest above it. */
static const struct user_setting *add_field(const struct registry_scan *scan,
                                            const struct registry *registry, const char *field,
                                            struct buf *out)
{
    AUTO_FREE char *place = key_of(registry);

    for (; strlen(place) > strlen("//"); *strrchr(place, '/') = '\0') {
        AUTO_FREE char *key = mem_format("%s/:%s", place, field);
        AUTO_FREE char *terse_key = mem_format("%s:%s", place, field);
        const struct user_setting *setting = tool_config_find(&scan->settings, key);

        if (!setting)
            setting = tool_config_find(&scan->settings, terse_key);
        if (setting) {
            tool_config_expand(out, slice_of(setting->value), "${");
            return setting;
        }
    }
    return NULL;
}

static void find_secret(const struct registry_scan *scan, struct registry *registry)
{
    static const char *const fields[] = {
        [NPM_AUTH_TOKEN] = "_authToken", [NPM_AUTH_PAIR] = "_auth"};
    CLEANUP(buf_wipe) struct buf secret = {0};
    CLEANUP(buf_wipe) struct buf pair = {0};
    const struct user_setting *setting;

    for (enum npm_auth auth = NPM_AUTH_TOKEN; auth <= NPM_AUTH_PAIR; auth++) {
        setting = add_field(scan, registry, fields[auth], &secret);
        if (setting && buf_len(&secret)) {
            npm_set_secret(registry, auth, buf_slice(&secret), setting->origin);
            return;
        }
    }
    setting = add_field(scan, registry, "_password", &secret);
    if (!setting || !add_field(scan, registry, "username", &pair))
        return;
    buf_add_byte(&pair, ':');
    if (!decode_base64(&pair, buf_slice(&secret)))
        return;
    buf_clear(&secret);
    encode_base64(&secret, buf_slice(&pair));
    npm_set_secret(registry, NPM_AUTH_PAIR, buf_slice(&secret), setting->origin);
}

void npm_set_secret(struct registry *registry, enum npm_auth auth, struct slice secret,
                    const char *source)
{
    if (secret.len && !registry->secret)
        registry->npm_auth = auth;
    registry_set_secret(registry, secret, source);
}

void npm_add_url(struct buf *out, const struct registry *registry)
{
    if (registry->npm_auth == NPM_AUTH_URL)
        registry_add_url(out, registry);
    else
        buf_format(out, "%s%s", registry->origin, registry->path);
}

void npm_add_secret(struct registry_scan *scan, struct registry *registry)
{
    AUTO_FREE char *place = key_of(registry);
    AUTO_BUF struct buf line = {0};

    if (registry->secret)
        return;
    find_secret(scan, registry);
    if (registry->secret)
        buf_format(&line, "%s/:%s={placeholder:%s}\n", place,
                   registry->npm_auth == NPM_AUTH_TOKEN ? "_authToken" : "_auth",
                   registry->variable);
    registry_scan_add_home_file(scan, ".npmrc", buf_slice(&line));
}

struct registry *npm_add_registry(struct registry_scan *scan, const char *value, const char *source)
{
    CLEANUP(buf_wipe) struct buf url = {0};

    tool_config_expand(&url, slice_of(value), "${");

    struct registry *registry = registry_scan_add(scan, buf_slice(&url), source);

    if (registry)
        npm_add_secret(scan, registry);
    return registry;
}

void npm_add_line(struct registry_scan *scan, const char *file, const char *key,
                  const struct registry *registry)
{
    bool is_yarns = strcmp(file, ".yarnrc") == 0;
    AUTO_BUF struct buf line = {0};

    if (is_yarns)
        buf_format(&line, "\"%s\" \"", key);
    else
        buf_format(&line, "%s=", key);
    npm_add_url(&line, registry);
    buf_add(&line, is_yarns ? S("/\"\n") : S("/\n"));
    registry_scan_add_home_file(scan, file, buf_slice(&line));
}

bool npm_is_scope_key(const char *key)
{
    return key[0] == '@' && slice_ends(slice_of(key), S(":registry"));
}

/* Only the tool knows its default, and where its installation keeps settings. The user's own file
 * has been read already, or else is not to be trusted. */
static bool ask(struct registry_scan *scan, bool is_npm, struct buf *answer)
{
    CLEANUP(strings_free) struct strings variables = {0};
    AUTO_FREE char *home = mem_format("HOME=%.*s", SLICE_ARG(slice_of(getenv("HOME"))));

    strings_add(&variables, home); /* for a version manager's shim */
    strings_add(&variables, "npm_config_userconfig=/dev/null");
    strings_add(&variables, "npm_config_update_notifier=false");
    strings_add(&variables, "npm_config_logs_max=0");
    if (!is_npm) {
        strings_add(&variables, "XDG_CONFIG_HOME=/nonexistent");
        strings_add(&variables, "COREPACK_ENABLE_NETWORK=0");
    }
    return tool_run(&scan->settings, is_npm ? "npm config list --long" : "pnpm config list --json",
                    "node", &variables, answer, scan->error);
}

/* The URL in an answer, with no slash at its end, for free(). npm lists each value of a setting,
 * and those that another overrides as comments. pnpm's list is JSON: asked for the one setting,
 * version 10 would run npm. */
static char *read_answer(struct slice answer, bool *is_built_in)
{
    struct slice url = {0};
    bool is_listed = false, is_overridden = false;

    for (struct slice line; tool_config_take_word(&answer, "\r\n", &line);) {
        is_overridden |= slice_starts(line, S("; registry = "));
        if (slice_skip(&line, S("registry = \"")) || slice_skip(&line, S("  \"registry\": \""))) {
            slice_split(&line, '"', &url);
            is_listed = true;
        } else if (!url.len && slice_starts(line, S("http")) && !slice_contains(line, S(" "))) {
            url = line;
        }
    }
    *is_built_in = is_listed && !is_overridden;
    url.len -= slice_ends(url, S("/"));
    return slice_dup(url);
}

bool npm_is_public(struct registry_scan *scan, const struct registry *registry)
{
    CLEANUP(buf_wipe) struct buf answer = {0};
    bool is_built_in;

    if (*registry->path || !ask(scan, true, &answer))
        return false;

    AUTO_FREE char *url = read_answer(buf_slice(&answer), &is_built_in);

    return is_built_in && strcmp(url, registry->origin) == 0;
}

/* This stands for the clients' own default, so their settings need not name it. */
static bool add_listed_default(struct registry_scan *scan, struct npm_registries *found)
{
    if (!scan->defaults.count)
        return true;
    found->keeps_defaults = true;
    found->main = npm_add_registry(scan, scan->defaults.items[0], NULL);
    return found->main != NULL;
}

/* With neither npm nor pnpm to ask, there may be no main registry yet. */
static bool add_default(struct registry_scan *scan, struct npm_registries *found)
{
    CLEANUP(buf_wipe) struct buf answer = {0};
    bool is_npm = tool_is_installed(&scan->settings, "npm", "node");

    if (!is_npm && !tool_is_installed(&scan->settings, "pnpm", "node"))
        return add_listed_default(scan, found);
    if (!ask(scan, is_npm, &answer))
        return error_set(scan->error, "no setting names a registry, and %s", scan->error->text);

    AUTO_FREE char *url = read_answer(buf_slice(&answer), &found->keeps_defaults);

    found->main = npm_add_registry(scan, url, NULL);
    return found->main != NULL;
}

static bool add_configured(struct registry_scan *scan, struct npm_registries *found)
{
    const struct user_setting *chosen = tool_config_find(&scan->settings, "registry");

    if (chosen)
        found->main = npm_add_registry(scan, chosen->value, chosen->origin);
    if (chosen ? !found->main : !add_default(scan, found))
        return false;
    FOR_EACH (setting, scan->settings.all) {
        if (!npm_is_scope_key(setting->key))
            continue;

        struct registry *registry = npm_add_registry(scan, setting->value, setting->origin);

        if (!registry)
            return false;
        npm_add_line(scan, ".npmrc", setting->key, registry);
        VEC_PUSH(found->scopes, (struct npm_scope){setting->key, registry});
    }
    return true;
}

/* node-gyp fetches Node's headers, and pnpm fetches Node itself. */
static bool add_node_releases(struct registry_scan *scan)
{
    static const char *const keys[] = {"disturl", "dist-url", "dist_url"};
    struct registry *mirror = NULL;
    size_t count = scan->registries.count;

    for (size_t i = 0; i < COUNT_OF(keys) && !mirror; i++) {
        const struct user_setting *setting = tool_config_find(&scan->settings, keys[i]);
        AUTO_BUF struct buf inside = {0};

        if (!setting)
            continue;
        mirror = registry_scan_rewrite(scan, slice_of(setting->value), setting->origin, &inside);
        if (!mirror)
            return false;
        registry_scan_set(scan, "NODEJS_ORG_MIRROR", buf_string(&inside));
    }
    if (!mirror && !registry_scan_add_variable(scan, "NODEJS_ORG_MIRROR", &mirror))
        return false;
    if (mirror) {
        mirror->is_download = scan->registries.count > count;
    } else {
        registry_scan_add_companion(scan, "nodejs.org/download/release");
        registry_scan_add_companion(scan, "nodejs.org/dist");
    }
    return true;
}

static bool add_all(struct registry_scan *scan, struct npm_registries *found)
{
    FOR_EACH (url, scan->overrides)
        if (!npm_add_registry(scan, *url, "-p"))
            return false;
    if (scan->overrides.count)
        found->main = scan->registries.items[0];
    else if (!add_configured(scan, found))
        return false;
    found->has_yarn = tool_is_installed(&scan->settings, "yarn", "node");
    if (!npm_add_other_clients(scan, found))
        return false;

    /* This line would outrank Yarn 1's own default, and so change what it writes in lock files. */
    if (!found->keeps_defaults)
        npm_add_line(scan, ".npmrc", "registry", found->main);
    return add_node_releases(scan);
}

bool registry_scan_npm(struct registry_scan *scan)
{
    struct npm_registries found = {0};
    bool done = read_settings(scan) && add_all(scan, &found);

    free(found.scopes.items);
    return done;
}
