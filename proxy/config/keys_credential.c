/* The credentials of a service. People paste secrets where names belong, so these messages quote
 * no value that could be one. */
#include "base/ascii.h"
#include "base/escape.h"
#include "config/confinement.h"
#include "config/implicit.h"

bool keys_is_variable_name(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_is_alnum(text.ptr[i]) && text.ptr[i] != '_')
            return false;
    return text.len > 0 && !ascii_is_digit(text.ptr[0]);
}

static bool read_type(struct loader *loader, const struct node *node, void *target)
{
    static const char *const names[CREDENTIAL_TYPE_COUNT] = {
        [CREDENTIAL_TOKEN] = "token",           [CREDENTIAL_AWS] = "aws",
        [CREDENTIAL_OAUTH2] = "oauth2",         [CREDENTIAL_GOOGLE] = "google",
        [CREDENTIAL_GITHUB_APP] = "github_app", [CREDENTIAL_LOGIN] = "login",
        [CREDENTIAL_POSTGRES] = "postgres",
    };
    struct nearest nearest = {.word = slice_of(node->text)};

    for (enum credential_type type = 0; type < CREDENTIAL_TYPE_COUNT; type++) {
        if (slice_equal_nocase(nearest.word, slice_of(names[type]))) {
            ((struct credential *)target)->type = type;
            return true;
        }
        nearest_offer(&nearest, names[type]);
    }
    return schema_fail(loader, node, "unknown credential type '%.16s'; did you mean '%s'?",
                       node->text, nearest.best ? nearest.best : "token");
}

static bool read_variable(struct loader *loader, const struct node *node, void *target)
{
    if (!keys_is_variable_name(slice_of(node->text)))
        return schema_fail(loader, node,
                           "'env' is the name of a variable, such as API_TOKEN, with no '$' and "
                           "no value");
    return schema_read_string(loader, node, target);
}

static bool read_env_source(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;
    struct secret_source source = {.kind = SOURCE_ENV};

    if (!read_variable(loader, node, &source.name))
        return false;
    VEC_PUSH(credential->sources, source);
    return true;
}

/* As loader_absolute_path(), but it may start with ${CWD}. The home is named without its links,
 * which are the user's own, so that a source which refuses links can be there. */
static char *resolve_path(struct loader *loader, const struct node *node, bool refuses_links)
{
    struct slice rest = slice_of(node->text);
    bool is_in_cwd = slice_skip(&rest, S("${CWD}/"));
    const char *real = is_in_cwd ? loader->bundle->real_cwd : NULL;

    if (!is_in_cwd && refuses_links && slice_skip(&rest, S("~/")))
        real = loader->bundle->real_home;
    if (real)
        return mem_format("%s/%s", strcmp(real, "/") == 0 ? "" : real, rest.ptr);
    if (node->text[0] != '$')
        return loader_absolute_path(loader, node->text, node->place);
    source_location_error(
        node->place, loader->error, "%s",
        is_in_cwd ? "cannot find the working folder; change to one that exists"
                  : "variables are not expanded here; a path may start with ${CWD}/ or ~/");
    return NULL;
}

static bool add_file(struct loader *loader, const struct node *node, struct credential *credential,
                     struct secret_source source)
{
    source.refuses_links = source.kind == SOURCE_DOTENV || node->text[0] == '$';
    if (confinement_applies(loader)
            ? !confinement_locate(loader, node->text, node->place, &source)
            : !(source.name = resolve_path(loader, node, source.refuses_links)))
        return false;
    VEC_PUSH(credential->sources, source);
    return true;
}

static bool read_file_source(struct loader *loader, const struct node *node, void *target)
{
    return add_file(loader, node, target, (struct secret_source){.kind = SOURCE_FILE});
}

static bool read_dotenv_source(struct loader *loader, const struct node *node, void *target)
{
    return add_file(loader, node, target, (struct secret_source){.kind = SOURCE_DOTENV});
}

static bool read_word(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;
    struct secret_source *source = &credential->sources.items[credential->sources.count - 1];

    if (!source->name) {
        source->name = strchr(node->text, '/')
                           ? loader_absolute_path(loader, node->text, node->place)
                           : mem_strdup(node->text);
        if (!source->name)
            return false;
    }
    strings_add(&source->helper.command, source->helper.command.count ? node->text : source->name);
    return true;
}

static bool read_command_source(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;
    bool is_list = node->kind == NODE_LIST && node->children.count;

    if (is_list)
        VEC_PUSH(credential->sources, (struct secret_source){.kind = SOURCE_COMMAND});
    FOR_EACH (word, node->children) {
        is_list &= (*word)->kind == NODE_TEXT;
        if (is_list && !read_word(loader, *word, credential))
            return false;
    }
    return is_list || schema_fail(loader, node,
                                  "'command' is a list of words, such as [gh, auth, token]; for a "
                                  "pipeline, write [sh, -c, \"...\"]");
}

static bool read_duration(struct loader *loader, const struct node *node, void *target)
{
    return resource_parse(RESOURCE_TIMEOUT, slice_of(node->text), target, loader->error) ||
           source_location_prefix(node->place, loader->error);
}

static bool read_timeout(struct loader *loader, const struct node *node, void *target)
{
    return read_duration(loader, node, target) &&
           (*(uint64_t *)target <= HELPER_MAX_MS ||
            schema_fail(loader, node, "a helper can have up to %d minutes", HELPER_MAX_MS / 60000));
}

static bool read_fallback(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;
    struct secret_source *source = credential->sources.count
                                       ? &credential->sources.items[credential->sources.count - 1]
                                       : NULL;

    if (!source || source->kind != SOURCE_COMMAND || source->fallback)
        return schema_fail(loader, node, "'fallback' goes after the 'command' that it is for");
    return schema_read_string(loader, node, &source->fallback);
}

bool keys_read_source(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"env", read_env_source, 0, KEY_TEXT},
        {"file", read_file_source, 0, KEY_TEXT | KEY_TENANT},
        {"dotenv", read_dotenv_source, 0, KEY_TEXT | KEY_TENANT},
        {"command", read_command_source, 0, 0},
        {"fallback", read_fallback, 0, KEY_TEXT},
        {"ttl", read_duration, offsetof(struct credential, ttl_ms), KEY_TEXT | KEY_TENANT},
        {"timeout", read_timeout, offsetof(struct credential, timeout_ms), KEY_TEXT},
        {0},
    };
    const struct credential *credential = target;
    size_t count_before = credential->sources.count;

    return schema_read(loader, node, "'from'", keys, target) &&
           (credential->sources.count == count_before + 1 ||
            schema_fail(loader, node,
                        "a source is one of {env: NAME}, {file: PATH}, {dotenv: PATH} and "
                        "{command: [...]}; to try several in turn, make 'from' a list"));
}

static bool read_scrub(struct loader *loader, const struct node *node, void *target)
{
    bool scrubs = true, is_read = schema_read_bool(loader, node, &scrubs);

    *(bool *)target = !scrubs;
    return is_read;
}

static bool read_placeholder(struct loader *loader, const struct node *node, void *target)
{
    for (const char *c = node->text; *c; c++)
        if ((unsigned char)*c <= ' ' || (unsigned char)*c > '~')
            return schema_fail(loader, node, "a placeholder is printable ASCII with no spaces");
    return schema_read_string(loader, node, target);
}

static bool check_header(struct loader *loader, const struct node *node)
{
    if (!http_is_token(slice_of(node->text)))
        return schema_fail(loader, node, "expected just the name of a header, such as X-Api-Key");
    if (http_list_contains(S("host,content-length,transfer-encoding,connection,keep-alive,upgrade,"
                             "te,trailer,expect,proxy-connection,proxy-authorization"),
                           slice_of(node->text)))
        return schema_fail(loader, node,
                           "the header '%s' belongs to the connection, and cannot carry a secret",
                           node->text);
    return true;
}

static bool read_header(struct loader *loader, const struct node *node, void *target)
{
    AUTO_FREE char *name = mem_strdup(node->text);

    for (char *c = name; *c; c++)
        *c = ascii_lower(*c);
    strings_add(target, name);
    return check_header(loader, node);
}

static bool read_cookie(struct loader *loader, const struct node *node, void *target)
{
    if (!http_is_token(slice_of(node->text)))
        return schema_fail(loader, node, "expected just the name of a cookie, such as session");
    return schema_read_string(loader, node, target);
}

static bool read_place(struct loader *loader, const struct node *node, void *target)
{
    const char *star = strchr(node->text, '*');

    if (!http_is_token(slice_of(node->text)) || (star && star[1]))
        return schema_fail(loader, node, "expected just a name, which may end in '*'");
    strings_add(target, node->text);
    return true;
}

bool keys_read_places(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"headers", read_place, offsetof(struct credential_places, headers),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"query", read_place, offsetof(struct credential_places, query),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"cookies", read_place, offsetof(struct credential_places, cookies),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"subprotocols", read_place, offsetof(struct credential_places, subprotocols),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {0},
    };

    return schema_read(loader, node, "'credential_places'", keys,
                       &((struct draft *)target)->service->credential_places);
}

static bool read_inject_header(struct loader *loader, const struct node *node, void *target)
{
    return check_header(loader, node) && schema_read_string(loader, node, target);
}

static bool read_inject_value(struct loader *loader, const struct node *node, void *target)
{
    if (!strstr(node->text, "{secret}"))
        return schema_fail(loader, node, "'value' must hold {secret}, as in \"Bearer {secret}\"");
    return schema_read_string(loader, node, target);
}

static bool read_inject(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"header", read_inject_header, offsetof(struct credential, inject_header),
         KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
        {"value", read_inject_value, offsetof(struct credential, inject_value),
         KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
        {0},
    };

    return schema_read(loader, node, "'inject'", keys, target);
}

static bool has_source(const struct credential *credential)
{
    return credential->sources.count && !credential->sources.items[0].is_client_secret;
}

/* Read a credential by the `common` keys, and then by those of its type. */
static bool read_keys(struct loader *loader, const struct node *node, const struct key *common,
                      struct credential *credential)
{
    const struct node *type = schema_find(node, "type");
    VEC(struct key) keys = {0};

    if (type && type->kind == NODE_TEXT && !read_type(loader, type, credential))
        return false;
    for (const struct key *key = common; key->name; key++)
        VEC_PUSH(keys, *key);
    for (const struct key *key = keys_of_issuer(credential->type); key && key->name; key++)
        VEC_PUSH(keys, *key);
    VEC_PUSH(keys, (struct key){0});

    bool is_read = schema_read(loader, node, "a credential", keys.items, credential);

    free(keys.items);
    return is_read;
}

static bool check_without_env(struct loader *loader, const struct node *node,
                              const struct credential *credential)
{
    if (!credential->inject_header)
        return schema_fail(loader, node,
                           "a credential needs 'env', the variable that holds its placeholder, or "
                           "'inject'");
    if (credential->placeholder || credential->query || credential->cookie)
        return schema_fail(loader, node, "'cookie', 'placeholder' and 'query' need 'env'");
    if (!has_source(credential))
        return schema_fail(loader, node, "a credential with no 'env' needs 'from'");
    return true;
}

/* `env` may come after `from`, so this waits until all keys are read. */
static bool name_dotenv_keys(struct loader *loader, const struct node *node,
                             struct credential *credential)
{
    FOR_EACH (source, credential->sources) {
        if (source->kind != SOURCE_DOTENV)
            continue;
        if (source->is_client_secret)
            return schema_fail(loader, node,
                               "'dotenv' gives the value that 'env' names, and so cannot give "
                               "'client_secret'; use {env: NAME} or {file: PATH}");
        if (!credential->env)
            return schema_fail(loader, node,
                               "'dotenv' needs 'env', the name to look for in the file");
        source->key = mem_strdup(credential->env);
    }
    return true;
}

static bool is_for_postgres(const struct credential *credential)
{
    return credential->type == CREDENTIAL_POSTGRES || credential->user || credential->database;
}

bool keys_read_credential(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"env", read_variable, offsetof(struct credential, env), KEY_TEXT | KEY_TENANT},
        {"type", read_type, 0, KEY_FIRST | KEY_TEXT | KEY_TENANT},
        {"from", keys_read_source, 0, KEY_LIST | KEY_TENANT},
        {"ttl", read_duration, offsetof(struct credential, ttl_ms), KEY_TEXT | KEY_TENANT},
        {"scrub", read_scrub, offsetof(struct credential, unscrubbed), KEY_TEXT | KEY_TENANT},
        {"placeholder", read_placeholder, offsetof(struct credential, placeholder),
         KEY_TEXT | KEY_TENANT},
        {"optional", schema_read_bool, offsetof(struct credential, optional),
         KEY_TEXT | KEY_TENANT},
        {"headers", read_header, offsetof(struct credential, headers),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"query", schema_read_string, offsetof(struct credential, query), KEY_TEXT | KEY_TENANT},
        {"cookie", read_cookie, offsetof(struct credential, cookie), KEY_TEXT | KEY_TENANT},
        {"inject", read_inject, 0, KEY_TENANT},
        {"user", keys_read_postgres_name, offsetof(struct credential, user), KEY_TEXT | KEY_TENANT},
        {"database", keys_read_postgres_name, offsetof(struct credential, database),
         KEY_TEXT | KEY_TENANT},
        {"plaintext", schema_read_bool, offsetof(struct credential, plaintext),
         KEY_TEXT | KEY_TENANT},
        {0},
    };
    struct service *service = target;

    if (service->credentials.count == SERVICE_CREDENTIALS_MAX)
        return schema_fail(loader, node, "a service can have up to %d credentials",
                           SERVICE_CREDENTIALS_MAX);
    VEC_PUSH(service->credentials, (struct credential){.place = node->place});

    struct credential *credential = &service->credentials.items[service->credentials.count - 1];

    if (!read_keys(loader, node, keys, credential) ||
        (is_for_postgres(credential) && !keys_finish_postgres(loader, node, credential)) ||
        (credential->type == CREDENTIAL_AWS && !keys_finish_aws(loader, node, credential)) ||
        !name_dotenv_keys(loader, node, credential) ||
        (!credential->env && !check_without_env(loader, node, credential)))
        return false;
    if (!has_source(credential))
        VEC_PUSH(credential->sources,
                 (struct secret_source){.kind = SOURCE_ENV, .name = mem_strdup(credential->env)});
    if (!credential->optional && implicit_is_preset(loader))
        credential->optional = service->expects_credential = true;
    credential->name = mem_strdup(credential->env ? credential->env : service->name);
    return true;
}
