/* `secrets`: where the variables of credentials come from, whoever wrote those credentials. */
#include "config/confinement.h"

static bool read_sources(struct loader *loader, const struct node *name,
                         struct credential *credential)
{
    static const struct key key = {"secrets", keys_read_source, 0, KEY_LIST};
    size_t first = credential->sources.count;

    if (!schema_read_value(loader, name->value, &key, credential))
        return false;
    for (size_t i = first; i < credential->sources.count; i++)
        if (credential->sources.items[i].kind == SOURCE_DOTENV)
            credential->sources.items[i].key = mem_strdup(name->text);
    return credential->sources.count > first ||
           schema_fail(loader, name, "%s needs a source, such as {file: PATH}", name->text);
}

/* A confined tenant's entries serve only its own credentials, and the operator's only theirs. */
static struct named_secret *find(const struct loader *loader, const char *variable,
                                 bool is_confined)
{
    FOR_EACH (secret, loader->secrets)
        if (variable && secret->document->is_confined == is_confined &&
            strcmp(secret->name->text, variable) == 0)
            return secret;
    return NULL;
}

/* It is read here too, so that a mistake shows even while no credential has that variable. */
static bool add_entry(struct loader *loader, const struct node *name)
{
    CLEANUP(credential_clear) struct credential trial = {0};
    const struct named_secret *rival = find(loader, name->text, confinement_applies(loader));

    if (!keys_is_variable_name(slice_of(name->text)))
        return schema_fail(loader, name,
                           "each key of 'secrets' is the name of a variable, such as API_TOKEN");
    if (name->value->kind == NODE_TEXT)
        return schema_fail(loader, name,
                           "say where %s is, as in {file: PATH}; a policy holds no secret itself",
                           name->text);
    if (!read_sources(loader, name, &trial))
        return false;
    if (!rival)
        VEC_PUSH(loader->secrets, (struct named_secret){name, loader->document, false});
    return !rival || (loader->document->is_implicit && !rival->document->is_implicit) ||
           schema_fail(loader, name, "%s has another source at %s", name->text,
                       source_location_format(rival->name->place).text);
}

bool keys_read_secrets(struct loader *loader, const struct node *node, UNUSED void *target)
{
    if (node->kind != NODE_MAP && node->kind != NODE_NULL)
        return schema_fail(loader, node,
                           "'secrets' must be a mapping from variables to sources, such as "
                           "'API_TOKEN: {file: PATH}'");
    FOR_EACH (name, node->children)
        if (!add_entry(loader, *name))
            return false;
    return true;
}

/* Append the entry's sources. Its paths start in its own document's folder. */
static bool add_sources(struct loader *loader, struct named_secret *secret, bool is_client_secret,
                        struct credential *credential)
{
    size_t first = credential->sources.count;

    secret->is_used = true;
    if (credential->type == CREDENTIAL_LOGIN)
        return schema_fail(loader, secret->name, "%s is a login, which has no other source",
                           secret->name->text);
    loader->document = secret->document;

    bool is_read = read_sources(loader, secret->name, credential);

    loader->document = NULL;
    if (!is_read || !is_client_secret)
        return is_read;
    credential->sources.items[first].is_client_secret = true;
    return credential->sources.count == first + 1 ||
           schema_fail(loader, secret->name, "%s is a 'client_secret', which takes one source",
                       secret->name->text);
}

/* An entry for the credential's own variable takes the place of all its `from`. Any other takes the
 * place of a source that reads that variable. */
static bool replace_sources(struct loader *loader, struct credential *credential, bool is_confined)
{
    CLEANUP(credential_clear) struct credential former = {.sources = credential->sources};
    struct named_secret *own = find(loader, credential->env, is_confined);

    memset(&credential->sources, 0, sizeof(credential->sources));
    if (own && !add_sources(loader, own, false, credential))
        return false;
    FOR_EACH (source, former.sources) {
        struct named_secret *other =
            source->kind == SOURCE_ENV ? find(loader, source->name, is_confined) : NULL;

        if (own && !source->is_client_secret)
            continue;
        if (other && !add_sources(loader, other, source->is_client_secret, credential))
            return false;
        if (!other) {
            VEC_PUSH(credential->sources, *source);
            *source = (struct secret_source){0};
        }
    }
    return true;
}

bool loader_apply_secrets(struct loader *loader)
{
    FOR_EACH_DRAFT (draft, loader)
        FOR_EACH (credential, draft->service->credentials)
            if (loader->secrets.count &&
                !replace_sources(loader, credential, confinement_owns(draft)))
                return false;
    FOR_EACH (secret, loader->secrets) {
        if (secret->document->is_confined &&
            !confinement_check_variable(loader, secret->name->text, secret->name->place))
            return false;
        if (!secret->is_used && !secret->document->is_implicit)
            VEC_PUSH(loader->policy->unused_secrets, secret->name->place);
    }
    return true;
}
