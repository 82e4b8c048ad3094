#include "user_files/user_secrets.h"

#include "base/bounds.h"
#include "base/escape.h"
#include "creds/secret.h"
#include "redact/secret_names.h"
#include "redact/settings_file.h"
#include "redact/url_parts.h"
#include "user_files/user_settings.h"

struct search {
    struct user_source source;
    struct project project;
    const struct sandbox_settings *sandbox;
    struct config_secrets secrets;
    struct strings dotenvs; /* real paths */
};

static void search_free(struct search *search)
{
    user_source_free(&search->source);
    project_free(&search->project);
    config_secrets_free(&search->secrets);
    strings_free(&search->dotenvs);
}

/* A workload that could write the file could have requests sent under an account of its own. */
static char *find_file(struct search *search, const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    AUTO_FREE char *real = user_source_resolve(&search->source, path);

    FOR_EACH (rule, search->sandbox->fs.allow) {
        AUTO_FREE char *granted = rule->write ? path_real(rule->path) : NULL;

        if (real && granted && path_is_within(real, granted))
            return NULL;
    }
    return real && !path_is_within(real, search->project.top) ? STEAL(real) : NULL;
}

static void search_item(struct search *search, const struct user_files *item)
{
    CLEANUP(strings_free) struct strings names = {0};
    struct slice variable;
    AUTO_FREE char *outside = user_source_folder(&search->source, item, &variable);
    const struct user_folder folder = {item, outside, outside, variable};
    struct error ignored; /* the merge reports it */

    FOR_EACH (pattern, item->settings)
        user_source_match(outside, *pattern, &names);
    FOR_EACH (name, names) {
        AUTO_FREE char *real = find_file(search, outside, *name);
        AUTO_SECRET_JSON cJSON *tree =
            real ? user_settings_read(real, *name, &folder, &search->project, &ignored) : NULL;

        if (tree)
            config_secrets_mask(tree, NULL, &search->secrets);
    }

    char *dotenv = strings_contain(&item->copy, ".env") ? find_file(search, outside, ".env") : NULL;

    if (dotenv)
        VEC_PUSH(search->dotenvs, dotenv);
}

/* A server's variable also goes by its own name, but a preset does not take one unasked. */
static bool is_named(const struct config_secret *secret, const char *name, bool is_presets)
{
    return secret->value &&
           (strcmp(secret->variable, name) == 0 ||
            (!is_presets && secret->place == SECRET_IN_VARIABLE && strcmp(secret->key, name) == 0));
}

static bool supply(const struct search *search, struct secret_source *source, bool is_presets,
                   struct error *error)
{
    const struct config_secret *found = NULL;

    FOR_EACH (secret, search->secrets) {
        if (!is_named(secret, source->name, is_presets))
            continue;
        if (found && strcmp(found->value, secret->value) != 0)
            return error_set(error,
                             "your agent's settings have two secrets that %s could mean, %s and "
                             "%s; name one of those, or set the variable",
                             source->name, found->variable, secret->variable);
        found = secret;
    }
    source->value = found ? mem_strdup(found->value) : NULL;
    FOR_EACH (path, search->dotenvs) {
        CLEANUP(buf_wipe) struct buf text = {0}, value = {0};

        if (!source->value && user_source_read(*path, USER_FILE_MAX, &text) &&
            settings_file_find(buf_slice(&text), slice_of(source->name), &value) &&
            slice_find(buf_slice(&value), '$') == buf_len(&value))
            source->value = slice_dup(buf_slice(&value));
    }
    return true;
}

static bool is_wanting(const struct credential *credential)
{
    FOR_EACH (source, credential->sources)
        if (source->kind != SOURCE_ENV || slice_of(getenv(source->name)).len)
            return false;
    return credential->type == CREDENTIAL_TOKEN;
}

bool user_secrets_supply(struct config *config, const char *state_folder, struct error *error)
{
    static const struct strings nothing;

    if (!config->sandbox.user_files.count || config->sandbox.hides_user_files)
        return true;

    AUTO_FREE char *home = getenv("HOME") ? path_real(getenv("HOME")) : NULL;
    CLEANUP(search_free)
    struct search search = {
        .source = {.home = home, .history.state_folder = state_folder, .granted = &nothing},
        .sandbox = &config->sandbox,
    };

    if (!home || !project_find(&search.project, state_folder, error))
        return !home;
    FOR_EACH (item, config->sandbox.user_files)
        search_item(&search, item);
    FOR_EACH (service, config->policy->services)
        FOR_EACH (credential, (*service)->credentials)
            FOR_EACH (source, credential->sources)
                if (is_wanting(credential) &&
                    !supply(&search, source, credential_is_from_preset(credential), error))
                    return false;
    return true;
}

static bool is_usual_header(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(credential_usual_headers); i++)
        if (slice_equal_nocase(credential_usual_headers[i], slice_of(name)))
            return true;
    return false;
}

/* The key by which a credential names the secret's place, unless that is a usual header. */
static const char *place_key(const struct config_secret *secret)
{
    if (secret->place == SECRET_IN_QUERY)
        return "query";
    return secret->place == SECRET_IN_HEADER && !is_usual_header(secret->key) ? "headers" : "";
}

static void add_service(struct buf *out, const struct config_secret *secret,
                        const struct url_parts *url)
{
    bool is_plain = slice_equal_nocase(url->scheme, S("http"));

    buf_format(out,
               "add to a policy's services: %s: {hosts: \"%s%.*s\", allow: \"/%.*s\", credential: "
               "{env: %s%s",
               secret->variable, is_plain ? "http://" : "", SLICE_ARG(url->host),
               SLICE_ARG(url->path), secret->variable, is_plain ? ", plaintext: true" : "");
    if (*place_key(secret))
        buf_format(out, ", %s: \"%s\"", place_key(secret), secret->key);
    buf_add(out, S("}}"));
}

static void add_options(struct buf *out, const struct config_secret *secret,
                        const struct url_parts *url)
{
    AUTO_FREE char *binding = mem_format("%s@%.*s", secret->variable, SLICE_ARG(url->host));
    AUTO_FREE char *rule = mem_format("%.*s/%.*s", SLICE_ARG(url->host), SLICE_ARG(url->path));

    buf_add(out, S("add --secret "));
    escape_shell_word(out, slice_of(binding));
    buf_add(out, S(" --allow "));
    escape_shell_word(out, slice_of(rule));
}

/* Options do for the usual headers over HTTPS. Anything else has to be named in a policy. */
static void add_step(struct buf *out, const struct config_secret *secret, const char *file)
{
    struct slice rest = slice_of(secret->url);
    struct url_parts url;
    bool is_remote = url_take(&rest, &url) && name_is_in("http https", url.scheme);

    if (secret->place == SECRET_IN_PATH && secret->value) {
        buf_format(out, "it is part of a URL, so it works only if --read %s shows it",
                   shell_word_of(file).text);
    } else if (!is_remote) {
        buf_format(out, "add --secret %s@HOST if it is sent to HOST in an HTTPS header",
                   secret->variable);
        if (secret->value)
            buf_format(out, ", or else show it with --read %s", shell_word_of(file).text);
    } else if (*place_key(secret) || !slice_equal_nocase(url.scheme, S("https"))) {
        add_service(out, secret, &url);
    } else {
        add_options(out, secret, &url);
    }
}

void user_secrets_explain(const struct config_secrets *unbound, const char *file,
                          const struct variable_rules *rules, struct user_source *source)
{
    FOR_EACH (secret, *unbound) {
        const char *outer = getenv(secret->variable);
        AUTO_BUF struct buf step = {0};

        /* A permission rule that quotes a secret has no need of it. */
        if (name_is_in("allow ask deny allowedTools", slice_of(secret->key)))
            continue;
        if (!secret->value &&
            (!outer || !variables_refusal(rules, slice_of(secret->variable), slice_of(outer))))
            continue;
        add_step(&step, secret, file);
        if (secret->server)
            user_source_notice(source, "a secret of the MCP server '%s' stays outside; %s",
                               secret->server, buf_string(&step));
        else
            user_source_notice(source, "%s is masked in your agent's settings; %s", secret->key,
                               buf_string(&step));
    }
}
