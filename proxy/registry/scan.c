#include "registry/scan.h"

#include "base/ascii.h"
#include "base/encode.h"
#include "base/endpoint.h"

static void registry_free(struct registry *registry)
{
    if (registry->secret)
        explicit_bzero(registry->secret, strlen(registry->secret));
    free(registry->secret);
    free(registry->origin);
    free(registry->path);
    free(registry->user);
    free(registry->source);
    free(registry->service);
    free(registry->variable);
    free(registry);
}

void registry_scan_free(struct registry_scan *scan)
{
    FOR_EACH (registry, scan->registries)
        registry_free(*registry);
    free(scan->registries.items);
    tool_config_free(&scan->settings);
    strings_free(&scan->overrides);
    strings_free(&scan->defaults);
    buf_free(&scan->unknown);
    strings_free(&scan->variables);
}

/* These go into rules and other tools' files, so they hold nothing that means something there. */
static bool is_inert(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_is_alnum(text.ptr[i]) && !strchr("-._~%/+@:=", text.ptr[i]))
            return false;
    return true;
}

struct url {
    struct slice user, password, path;
    struct endpoint endpoint;
};

static bool parse_url(struct slice text, struct url *url)
{
    enum scheme scheme = slice_starts_nocase(text, S("http://")) ? SCHEME_HTTP : SCHEME_HTTPS;

    if (scheme == SCHEME_HTTP || slice_starts_nocase(text, S("https://")))
        slice_take(&text, slice_find(text, '/') + 2);

    struct slice authority = slice_take(&text, slice_find(text, '/'));
    const char *at = authority.len ? memrchr(authority.ptr, '@', authority.len) : NULL;

    if (at) {
        url->password = slice_take(&authority, (size_t)(at - authority.ptr));
        slice_take(&authority, 1);
        slice_split(&url->password, ':', &url->user);
    }
    if (url->password.len == 0) { /* a name alone is a token */
        url->password = url->user;
        url->user.len = 0;
    }
    while (slice_ends(text, S("/")))
        text.len--;
    url->path = text;
    return is_inert(url->path) && is_inert(url->user) && !slice_starts(text, S("//")) &&
           endpoint_parse(scheme, authority, &url->endpoint);
}

void registry_set_secret(struct registry *registry, struct slice secret, const char *source)
{
    if (secret.len == 0 || registry->secret)
        return;
    registry->secret = slice_dup(secret);
    registry->source = mem_strdup(source);
}

void registry_set_login(struct registry *registry, struct slice user, struct slice password,
                        const char *source)
{
    AUTO_BUF struct buf encoded = {0};

    if (user.len && password.len && !registry->secret) {
        encode_percent(&encoded, user);
        registry->user = slice_dup(buf_slice(&encoded));
    }
    registry_set_secret(registry, password, source);
}

static struct registry *add(struct registry_scan *scan, struct slice origin, struct slice path)
{
    struct registry *registry = NEW(struct registry);
    size_t number = scan->registries.count + 1;

    registry->origin = slice_dup(origin);
    registry->path = slice_dup(path);
    registry->scope = path.len;
    registry->service =
        number == 1 ? mem_strdup(scan->preset) : mem_format("%s-%zu", scan->preset, number);
    registry->variable = mem_format("KEYMOAT_%s_TOKEN", registry->service);
    for (char *c = registry->variable; *c; c++)
        *c = (char)(*c == '-' ? '_' : ascii_upper(*c));
    VEC_PUSH(scan->registries, registry);
    return registry;
}

static struct registry *find_or_add(struct registry_scan *scan, const struct url *url)
{
    AUTO_BUF struct buf origin = {0};

    buf_format(&origin, "%s://", scheme_name(url->endpoint.scheme));
    endpoint_add_authority(&origin, &url->endpoint);
    FOR_EACH (known, scan->registries)
        if (slice_equal(slice_of((*known)->origin), buf_slice(&origin)) &&
            slice_equal(slice_of((*known)->path), url->path))
            return *known;
    return add(scan, buf_slice(&origin), url->path);
}

struct registry *registry_scan_add(struct registry_scan *scan, struct slice text,
                                   const char *source)
{
    CLEANUP(buf_wipe) struct buf password = {0};
    struct url url = {0};

    /* It is not quoted, since it may hold a password. */
    if (!parse_url(text, &url) || !decode_percent(&password, url.password)) {
        error_set(scan->error, "%s names a registry that is not a plain http or https URL",
                  source ? source : scan->preset);
        return NULL;
    }

    struct registry *registry = find_or_add(scan, &url);

    registry->is_chosen |= source != NULL;
    if (url.user.len && !registry->secret && !registry->user)
        registry->user = slice_dup(url.user);
    registry_set_secret(registry, buf_slice(&password), source ? source : scan->preset);
    return registry;
}

struct registry *registry_scan_rewrite(struct registry_scan *scan, struct slice url,
                                       const char *source, struct buf *out)
{
    struct registry *registry = registry_scan_add(scan, url, source);

    if (!registry)
        return NULL;
    if (memchr(url.ptr, '@', url.len))
        registry_add_url(out, registry);
    else
        buf_format(out, "%s%s", registry->origin, registry->path);
    if (slice_ends(url, S("/"))) /* lock files record a URL as it is spelled */
        buf_add_byte(out, '/');
    return registry;
}

bool registry_scan_add_variable(struct registry_scan *scan, const char *variable,
                                struct registry **registry)
{
    struct slice url = slice_trim(slice_of(getenv(variable)));
    AUTO_BUF struct buf inside = {0};

    if (!url.len || slice_starts(url, S("file:")))
        return true;
    *registry = registry_scan_rewrite(scan, url, variable, &inside);
    registry_scan_set(scan, variable, buf_string(&inside));
    return *registry != NULL;
}

struct registry *registry_scan_add_again(struct registry_scan *scan,
                                         const struct registry *registry)
{
    struct registry *again = add(scan, slice_of(registry->origin), slice_of(registry->path));

    again->is_chosen = registry->is_chosen;
    return again;
}

void registry_scan_add_companion(struct registry_scan *scan, const char *url)
{
    size_t count = scan->registries.count;
    struct registry *registry = registry_scan_add(scan, slice_of(url), NULL);

    if (!registry)
        abort();
    registry->is_download |= scan->registries.count > count;
}

bool registry_scan_has(const struct registry_scan *scan, const char *origin)
{
    FOR_EACH (registry, scan->registries)
        if (strcmp((*registry)->origin, origin) == 0)
            return true;
    return false;
}

bool registry_scan_is_writable(const struct registry_scan *scan, const char *path)
{
    return !tool_config_may_trust(&(struct tool_config){.writable = scan->writable}, path);
}

void registry_scan_add_home_file(struct registry_scan *scan, const char *path, struct slice text)
{
    VEC_PUSH(scan->sandbox->home_files,
             (struct home_file){mem_strdup(path), slice_dup(text), NULL, false, scan->place});
}

void registry_scan_set(struct registry_scan *scan, const char *variable, const char *value)
{
    VEC_PUSH(scan->variables, mem_format("%s=%s", variable, value));
}

void registry_scan_set_placeholder(struct registry_scan *scan, const char *variable,
                                   const struct registry *registry)
{
    VEC_PUSH(scan->variables, mem_format("%s={placeholder:%s}", variable, registry->variable));
}

void registry_scan_supersede(struct registry_scan *scan, const char *variable)
{
    strings_add(&scan->sandbox->superseded, variable);
}

void registry_widen(struct registry *registry, struct slice ending)
{
    const char *last = strrchr(registry->path, '/');

    if (last && slice_ends(slice_of(last), ending))
        registry->scope = (size_t)(last - registry->path);
}

void registry_add_url(struct buf *out, const struct registry *registry)
{
    struct slice authority = slice_of(registry->origin);

    buf_add(out, slice_take(&authority, slice_find(authority, '/') + 2));
    if (registry->user)
        buf_format(out, "%s:", registry->user);
    if (registry->secret)
        buf_format(out, "{placeholder:%s}@", registry->variable);
    buf_format(out, "%.*s%s", SLICE_ARG(authority), registry->path);
}
