/* The keys of credentials whose tokens a server issues. Each type has a table of its own. */
#include "config/schema.h"

#define ISSUER(member) offsetof(struct credential, issuer.member)

static bool parse_url(struct loader *loader, const struct node *node, const char *text,
                      struct credential *credential)
{
    return token_url_parse(slice_of(text), credential->plaintext, &credential->issuer.url,
                           loader->error) ||
           source_location_prefix(node->place, loader->error);
}

static bool read_url(struct loader *loader, const struct node *node, void *target)
{
    return parse_url(loader, node, node->text, target);
}

static bool read_item(UNUSED struct loader *loader, const struct node *node, void *target)
{
    strings_add(target, node->text);
    return true;
}

static bool read_pairs(struct loader *loader, const struct node *node, void *target)
{
    if (node->kind != NODE_MAP || node->children.count == 0)
        return schema_fail(loader, node, "expected a mapping, such as {name: value}");
    FOR_EACH (name, node->children) {
        if ((*name)->value->kind != NODE_TEXT || strchr((*name)->text, '='))
            return schema_fail(loader, *name, "expected 'name: value', with text for each");

        AUTO_FREE char *pair = mem_format("%s=%s", (*name)->text, (*name)->value->text);

        strings_add(target, pair);
    }
    return true;
}

static bool read_choice(struct loader *loader, const struct node *node, const char *usual,
                        const char *other, bool *is_other)
{
    *is_other = strcmp(node->text, other) == 0;
    return *is_other || strcmp(node->text, usual) == 0 ||
           schema_fail(loader, node, "expected %s or %s", usual, other);
}

/* OAuth 2.0 */

static bool read_grant(struct loader *loader, const struct node *node, void *target)
{
    return read_choice(loader, node, "client_credentials", "refresh_token", target);
}

static bool read_client_auth(struct loader *loader, const struct node *node, void *target)
{
    return read_choice(loader, node, "basic", "body", target);
}

static bool read_client_secret(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;

    if (!credential->issuer.refreshes)
        return schema_fail(
            loader, node,
            "'client_secret' is for 'grant: refresh_token'; with client_credentials, "
            "'from' gives the client's secret");
    if (node->kind != NODE_MAP)
        return schema_fail(loader, node,
                           "'client_secret' says where the secret is, as in {env: NAME} or "
                           "{file: PATH}");
    if (!keys_read_source(loader, node, credential))
        return false;
    credential->sources.items[credential->sources.count - 1].is_client_secret = true;
    return true;
}

static const struct key oauth2_keys[] = {
    {"token_url", read_url, 0, KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
    {"client_id", schema_read_string, ISSUER(client_id), KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
    {"scopes", read_item, ISSUER(scopes), KEY_LIST | KEY_TEXT | KEY_TENANT},
    {"grant", read_grant, ISSUER(refreshes), KEY_TEXT | KEY_TENANT},
    {"client_secret", read_client_secret, 0, KEY_TENANT},
    {"client_auth", read_client_auth, ISSUER(secret_in_body), KEY_TEXT | KEY_TENANT},
    {"parameters", read_pairs, ISSUER(parameters), KEY_TENANT},
    {0},
};

/* Google */

static const struct key google_keys[] = {
    {"scopes", read_item, ISSUER(scopes), KEY_LIST | KEY_TEXT | KEY_TENANT},
    {"subject", schema_read_string, ISSUER(subject), KEY_TEXT | KEY_TENANT},
    {"token_url", read_url, 0, KEY_TEXT | KEY_TENANT},
    {0},
};

/* GitHub Apps */

static bool read_repository(struct loader *loader, const struct node *node, void *target)
{
    const char *slash = strrchr(node->text, '/');

    if (slash)
        return schema_fail(loader, node,
                           "an installation has one owner, so write just the name: '%.100s'",
                           slash + 1);
    return read_item(loader, node, target);
}

/* GitHub takes an empty list to mean every repository. */
static bool read_repositories(struct loader *loader, const struct node *node, void *target)
{
    if (node->kind == NODE_TEXT && *node->text)
        return strcmp(node->text, "all") == 0 || read_repository(loader, node, target);

    bool is_list = node->kind == NODE_LIST && node->children.count;

    FOR_EACH (item, node->children) {
        is_list &= (*item)->kind == NODE_TEXT;
        if (is_list && !read_repository(loader, *item, target))
            return false;
    }
    return is_list ||
           schema_fail(loader, node, "'repositories' is a list of names, or the word all");
}

static bool read_permissions(struct loader *loader, const struct node *node, void *target)
{
    if (node->kind == NODE_TEXT && strcmp(node->text, "all") == 0)
        return true;
    if (node->kind != NODE_MAP)
        return schema_fail(loader, node,
                           "'permissions' is a mapping such as {contents: read}, or the word all");
    FOR_EACH (name, node->children)
        if (!http_list_contains(S("read,write,admin"), slice_of((*name)->value->text)))
            return schema_fail(loader, (*name)->value, "a permission is read, write or admin");
    return read_pairs(loader, node, target);
}

/* The installation completes the token URL, which so far is the API's or is unset. */
static bool read_installation(struct loader *loader, const struct node *node, void *target)
{
    struct token_url *url = &((struct credential *)target)->issuer.url;
    struct slice api = slice_of(url->text ? url->text : "https://api.github.com");
    uint64_t id;

    if (!slice_to_number(slice_of(node->text), UINT64_MAX / 10, &id))
        return schema_fail(loader, node,
                           "'installation' is the number that ends the address of the "
                           "installation's page on GitHub");
    api.len -= slice_ends(api, S("/"));

    AUTO_FREE char *text =
        mem_format("%.*s/app/installations/%s/access_tokens", SLICE_ARG(api), node->text);

    token_url_clear(url);
    return parse_url(loader, node, text, target);
}

static const struct key github_app_keys[] = {
    {"app_id", schema_read_string, ISSUER(client_id), KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
    {"api_url", read_url, 0, KEY_TEXT | KEY_TENANT},
    {"installation", read_installation, 0, KEY_TEXT | KEY_REQUIRED | KEY_TENANT},
    {"repositories", read_repositories, ISSUER(repositories), KEY_REQUIRED | KEY_TENANT},
    {"permissions", read_permissions, ISSUER(permissions), KEY_REQUIRED | KEY_TENANT},
    {0},
};

/* Logins */

/* The common keys have been read by now. */
static bool read_login_url(struct loader *loader, const struct node *node, void *target)
{
    struct credential *credential = target;
    struct issuer *issuer = &credential->issuer;

    if (!credential->env || credential->sources.count || credential->placeholder)
        return source_location_error(
            credential->place, loader->error,
            "a login needs 'env', which names it, and takes no 'from' or 'placeholder'");
    VEC_PUSH(credential->sources,
             (struct secret_source){.kind = SOURCE_LOGIN, .name = mem_strdup(credential->env)});
    return read_url(loader, node, credential) &&
           rules_add(&issuer->paths, http_target_path(slice_of(issuer->url.target)), node->place,
                     loader->error);
}

static const struct key login_keys[] = {
    {"token_url", read_login_url, 0, KEY_TEXT | KEY_REQUIRED},
    {0},
};

const struct key *keys_of_issuer(enum credential_type type)
{
    static const struct key *const tables[CREDENTIAL_TYPE_COUNT] = {
        [CREDENTIAL_OAUTH2] = oauth2_keys,
        [CREDENTIAL_GOOGLE] = google_keys,
        [CREDENTIAL_GITHUB_APP] = github_app_keys,
        [CREDENTIAL_LOGIN] = login_keys,
    };

    return tables[type];
}
