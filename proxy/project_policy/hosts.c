#include "project_policy/hosts.h"

#include <netinet/in.h>

#include "base/ascii.h"
#include "config/preset.h"
#include "redact/secret_values.h"
#include "redact/settings_syntax.h"
#include "redact/url_parts.h"
#include "registry/yaml.h"

#define DIGITS    "0123456789"
#define CAPITALS  "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS   CAPITALS "abcdefghijklmnopqrstuvwxyz"
#define LOCALHOST ((struct hostname){"localhost", sizeof("localhost") - 1, false})

/* Each list is as for name_is_in(). */
static const struct {
    const char *schemes;
    uint16_t port;
} usual_ports[] = {
    {"postgres* jdbc:postgres*", 5432},
    {"mysql* mariadb* jdbc:mysql jdbc:mariadb", 3306},
    {"redis rediss valkey", 6379},
    {"mongodb", 27017},
    {"amqp", 5672},
    {"amqps", 5671},
    {"nats", 4222},
    {"memcached", 11211},
    {"sqlserver mssql* jdbc:sqlserver", 1433},
    {"bolt neo4j", 7687},
};

bool hosts_is_database_port(uint16_t port)
{
    for (size_t i = 0; i < COUNT_OF(usual_ports); i++)
        if (usual_ports[i].port == port)
            return true;
    return false;
}

/* Some services put the secret in the name itself, as a long run of letters and digits. */
static bool may_hold_secret(struct slice name)
{
    for (struct slice rest = name; rest.len; slice_take(&rest, 1)) {
        struct slice word = slice_take_until(&rest, ".-_");
        size_t len = word.len;

        if (len >= DRAFT_SECRET_WORD_MIN && slice_take_until(&word, DIGITS).len < len)
            return true;
    }
    return value_holds_secret(name);
}

/* Any of this machine's names becomes localhost. A name with no dot is a container's, and another
 * address needs a decision on private networks. */
static bool settle_host(struct endpoint *endpoint)
{
    struct slice name = hostname_slice(&endpoint->host);

    if (name_is_in("localhost 127.0.0.1 0.0.0.0 ::1 host.docker.internal", name)) {
        endpoint->host = LOCALHOST;
        return true;
    }
    return !endpoint->host.is_address && slice_contains(name, S(".")) && !may_hold_secret(name) &&
           !slice_ends(name, S(".localhost"));
}

static bool endpoint_of_url(const struct url_parts *url, struct endpoint *endpoint)
{
    enum scheme scheme = name_is_in("https wss", url->scheme) ? SCHEME_HTTPS
                         : name_is_in("http ws", url->scheme) ? SCHEME_HTTP
                                                              : SCHEME_TCP;

    if (!url->scheme.len || url_is_webhook(url))
        return false;
    if (endpoint_parse(scheme, url->host, endpoint) && endpoint->port)
        return settle_host(endpoint);
    for (size_t i = 0; i < COUNT_OF(usual_ports); i++) {
        AUTO_FREE char *authority =
            mem_format("%.*s:%u", SLICE_ARG(url->host), usual_ports[i].port);

        if (name_is_in(usual_ports[i].schemes, url->scheme))
            return endpoint_parse(scheme, slice_of(authority), endpoint) && settle_host(endpoint);
    }
    return false;
}

/* With an '@' after the host, what looks like the host may be part of a password. */
static bool take_endpoint(struct slice text, struct endpoint *endpoint)
{
    struct url_parts url;

    return url_take(&text, &url) && endpoint_of_url(&url, endpoint) &&
           (!url.password.len ||
            !slice_contains(slice_between(slice_end(url.host), slice_end(text)), S("@")));
}

static void add_endpoint(struct policy_draft *draft, const char *methods,
                         const struct endpoint *endpoint, const char *origin)
{
    AUTO_BUF struct buf rule = {0};

    buf_add(&rule, slice_of(methods));
    endpoint_add_text(&rule, endpoint);
    draft_add(draft, DRAFT_ALLOW, buf_string(&rule), origin, &endpoint->host);
}

static bool parse_port(struct slice text, uint16_t *port)
{
    uint64_t number = 0;
    bool is_port = slice_to_number(text, UINT16_MAX, &number) && number;

    *port = (uint16_t)number;
    return is_port;
}

/* Dotenv files. */

struct dotenv {
    struct setting_list settings;
    const char *file;
    uint16_t own_port; /* on which the project's own server listens, inside; or 0 */
};

static bool is_variable(const struct setting *setting)
{
    struct slice rest = setting->key;

    slice_take_while(&rest, CAPITALS DIGITS "_");
    return !setting->is_comment && !rest.len && draft_is_plain(setting->key) &&
           !ascii_is_digit(setting->key.ptr[0]) && !may_hold_secret(setting->key);
}

static struct slice find_value(const struct dotenv *dotenv, struct slice start, const char *end)
{
    AUTO_FREE char *name = mem_format("%.*s%s", SLICE_ARG(start), end);
    struct slice value = {0};

    FOR_EACH (setting, dotenv->settings)
        if (!setting->is_comment && slice_equal(setting->key, slice_of(name)))
            value = setting->value;
    return value;
}

static bool endpoint_of_pair(const struct dotenv *dotenv, const struct setting *port,
                             struct endpoint *endpoint)
{
    struct slice start = {port->key.ptr, port->key.len - strlen("PORT")};
    struct slice host = find_value(dotenv, start, "HOST");

    *endpoint = (struct endpoint){.scheme = SCHEME_TCP, .host = LOCALHOST};
    return parse_port(port->value, &endpoint->port) &&
           (host.len ? hostname_parse(host, &endpoint->host) && settle_host(endpoint)
                     : slice_ends(start, S("_")) || slice_equal(start, S("PG")));
}

static bool endpoint_of_setting(const struct dotenv *dotenv, const struct setting *setting,
                                struct endpoint *endpoint)
{
    bool is_found = slice_ends(setting->key, S("PORT"))
                        ? endpoint_of_pair(dotenv, setting, endpoint)
                        : take_endpoint(setting->value, endpoint);

    if (is_found && hostname_equal(&endpoint->host, &LOCALHOST))
        return endpoint->port != dotenv->own_port;
    return is_found && setting->secrecy < SECRET_NAME_KEY;
}

/* A second source for such a variable would keep that preset from loading. */
static bool is_of_preset(struct slice variable)
{
    for (const struct preset *preset = presets; preset->name; preset++)
        if (slice_contains(preset->text, variable))
            return true;
    return false;
}

static const struct setting *find_key(const struct dotenv *dotenv, struct slice url_name)
{
    struct slice start = slice_take(&url_name, slice_find(url_name, '_') + 1);

    FOR_EACH (setting, dotenv->settings)
        if (url_name.len && setting->secrecy == SECRET_NAME_KEY && setting->value.len &&
            slice_starts(setting->key, start) && is_variable(setting) &&
            !is_of_preset(setting->key))
            return setting;
    return NULL;
}

static bool has_service(const struct policy_draft *draft, const char *name)
{
    FOR_EACH (line, *draft)
        if (line->key == DRAFT_SERVICES && slice_starts(slice_of(line->value), slice_of(name)))
            return true;
    return false;
}

static void add_service(struct policy_draft *draft, const struct dotenv *dotenv, struct slice key,
                        const struct endpoint *endpoint, const char *origin)
{
    AUTO_FREE char *name = mem_format("%.*s: ", SLICE_ARG(key));
    AUTO_BUF struct buf line = {0};

    buf_format(&line, "%s{hosts: \"", name);
    endpoint_add_text(&line, endpoint);
    buf_format(&line,
               "\", allow: all, credential: {env: %.*s, from: {dotenv: ./%s}, optional: true}}",
               SLICE_ARG(key), dotenv->file);
    if (!has_service(draft, name))
        draft_add(draft, DRAFT_SERVICES, buf_string(&line), origin, NULL);
}

void hosts_from_dotenv(struct policy_draft *draft, const char *file, struct slice text,
                       bool has_secrets)
{
    struct dotenv dotenv = {.file = file};

    settings_parse(&dotenv.settings, "/.env", text);
    if (dotenv.settings.count > DRAFT_SETTINGS_MAX)
        dotenv.settings.count = DRAFT_SETTINGS_MAX;
    if (parse_port(find_value(&dotenv, S(""), "PORT"), &dotenv.own_port) &&
        dotenv.own_port >= IPPORT_RESERVED) {
        AUTO_FREE char *port = mem_format("%u", dotenv.own_port);
        AUTO_FREE char *origin = mem_format("PORT in %s", file);

        draft_add(draft, DRAFT_PUBLISH, port, origin, NULL);
    }
    FOR_EACH (setting, dotenv.settings) {
        struct endpoint endpoint;

        if (!is_variable(setting) || slice_equal(setting->key, S("PORT")) ||
            !endpoint_of_setting(&dotenv, setting, &endpoint))
            continue;

        AUTO_FREE char *origin = mem_format("%.*s in %s", SLICE_ARG(setting->key), file);
        bool takes_key = has_secrets && endpoint.scheme == SCHEME_HTTPS;
        const struct setting *key = takes_key ? find_key(&dotenv, setting->key) : NULL;

        if (key)
            add_service(draft, &dotenv, key->key, &endpoint, origin);
        else
            add_endpoint(draft, "", &endpoint, origin);
    }
    setting_list_free(&dotenv.settings);
}

/* Compose files. */

/* A port, or ${NAME:-PORT}. */
static bool parse_compose_port(struct slice text, uint16_t *port)
{
    if (slice_skip(&text, S("${")) && slice_ends(text, S("}"))) {
        slice_take_until(&text, "-");
        slice_take(&text, 1);
        text = slice_take_until(&text, "}");
    }
    return parse_port(text, port);
}

/* The HOST_PORT of [ADDRESS:]HOST_PORT:PORT[/tcp]. A colon within braces divides nothing. */
static struct slice published_part(struct slice text)
{
    struct slice before_last = {0};
    size_t start = 0, depth = 0;

    for (size_t i = 0; i < text.len; i++) {
        depth += text.ptr[i] == '{';
        depth -= text.ptr[i] == '}' && depth;
        if (text.ptr[i] == ':' && !depth) {
            before_last = (struct slice){text.ptr + start, i - start};
            start = i + 1;
        }
    }
    return slice_ends(text, S("/udp")) ? S("") : before_last;
}

static void add_compose_service(struct policy_draft *draft, const char *file, const cJSON *service)
{
    struct endpoint endpoint = {.scheme = SCHEME_TCP, .host = LOCALHOST};
    struct slice name = slice_of(service->string);
    bool is_shown = draft_is_plain(name) && !may_hold_secret(name);
    AUTO_FREE char *origin = mem_format("%s in %s", is_shown ? name.ptr : "a service", file);
    const cJSON *ports = yaml_find_merged(service, "ports"), *entry;

    cJSON_ArrayForEach (entry, ports)
        if (parse_compose_port(cJSON_IsString(entry) ? published_part(slice_of(entry->valuestring))
                                                     : slice_of(json_text(entry, "published")),
                               &endpoint.port))
            add_endpoint(draft, "", &endpoint, origin);
}

bool hosts_from_compose(struct policy_draft *draft, const char *file, struct slice text,
                        struct error *error)
{
    const char *problem;
    size_t line;
    cJSON *root = yaml_parse_with_merge_keys(text, &line, &problem);
    const cJSON *services = cJSON_GetObjectItemCaseSensitive(root, "services"), *service;

    if (!root)
        return error_set(error, "line %zu: %s", line, problem);
    cJSON_ArrayForEach (service, services)
        add_compose_service(draft, file, service);
    cJSON_Delete(root);
    return true;
}

/* Lock files and remotes. */

/* From the start of the first URL's scheme on; or nothing. */
static struct slice find_url(struct slice line)
{
    const char *start = line.len ? memmem(line.ptr, line.len, "://", 3) : NULL;

    if (!start)
        return S("");
    while (start > line.ptr && ascii_is_alpha(start[-1]))
        start--;
    return slice_between(start, slice_end(line));
}

void hosts_from_lock_file(struct policy_draft *draft, const char *file, struct slice text,
                          const char *keys)
{
    for (struct slice line; text.len;) {
        slice_split(&text, '\n', &line);

        struct slice url = find_url(line);
        struct endpoint endpoint;

        /* Cargo names its registry by an index on GitHub that it no longer reads. */
        if (!url.len || slice_contains(url, S("crates.io-index")))
            continue;
        slice_take_while(&line, " \t\"{-");
        if (!slice_starts(line, S("#")) && name_is_in(keys, slice_take_while(&line, LETTERS)) &&
            take_endpoint(url, &endpoint) && endpoint.scheme != SCHEME_TCP)
            add_endpoint(draft, "GET ", &endpoint, file);
    }
}

void hosts_from_remote(struct policy_draft *draft, struct slice remote)
{
    struct endpoint endpoint;
    struct slice host;

    if (!slice_split(&remote, '/', &host) || !endpoint_parse(SCHEME_HTTPS, host, &endpoint))
        return;
    if (name_is_in("github.com gitlab.com", host)) {
        draft_add(draft, DRAFT_INCLUDE, name_is_in("github.com", host) ? "github-write" : "gitlab",
                  "work branches and requests to merge, in your remotes only", NULL);
    } else if (settle_host(&endpoint) && draft_is_plain(remote) && !value_holds_secret(remote) &&
               !slice_contains(remote, S("..")) && !slice_contains(remote, S("./")) &&
               !slice_contains(remote, S("//"))) {
        AUTO_FREE char *rule =
            mem_format("GET,POST %s/%.*s.git/**", endpoint.host.text, SLICE_ARG(remote));

        draft_add(draft, DRAFT_ALLOW, rule, "a git remote, with no credential", &endpoint.host);
    }
}
