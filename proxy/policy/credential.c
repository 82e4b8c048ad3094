#include "policy/credential.h"

#include "policy/session_reference.h"

void credential_places_free(struct credential_places *places)
{
    strings_free(&places->headers);
    strings_free(&places->query);
    strings_free(&places->cookies);
    strings_free(&places->subprotocols);
}

bool credential_is_from_preset(const struct credential *credential)
{
    return source_location_is_preset(credential->place);
}

bool source_is_file(const struct secret_source *source)
{
    return source->kind == SOURCE_FILE || source->kind == SOURCE_DOTENV;
}

bool source_is_per_session(const struct secret_source *source)
{
    return source->kind == SOURCE_FILE && session_is_referred_to(slice_of(source->name));
}

static bool list_keys(const char *text, struct strings *keys)
{
    bool has_any = false;

    for (struct slice rest = slice_of(text), before, key;
         session_take_reference(&rest, &before, &key); has_any = true) {
        AUTO_FREE char *name = slice_dup(key);

        if (!strings_contain(keys, name))
            strings_add(keys, name);
    }
    return has_any;
}

bool credential_list_session_keys(const struct credential *credential, struct strings *keys)
{
    bool has_any = false;

    FOR_EACH (source, credential->sources)
        has_any |= source->kind == SOURCE_FILE && list_keys(source->name, keys);
    FOR_EACH (repository, credential->issuer.repositories)
        has_any |= list_keys(*repository, keys);
    return has_any;
}

static bool same_source(const struct secret_source *a, const struct secret_source *b)
{
    return a->kind == b->kind && a->is_client_secret == b->is_client_secret &&
           strcmp(a->name, b->name) == 0 && slice_equal(slice_of(a->key), slice_of(b->key)) &&
           strings_equal(&a->helper.command, &b->helper.command);
}

bool credential_shares_secret(const struct credential *a, const struct credential *b)
{
    if (a->type != b->type || a->sources.count != b->sources.count ||
        !issuer_equal(&a->issuer, &b->issuer) ||
        !slice_equal(slice_of(a->placeholder), slice_of(b->placeholder)))
        return false;
    for (size_t i = 0; i < a->sources.count; i++)
        if (!same_source(&a->sources.items[i], &b->sources.items[i]))
            return false;
    return true;
}

char *credential_describe_login(const struct credential *credential,
                                const struct session_values *session)
{
    AUTO_FREE char *text =
        mem_format("user %s, database %s", credential->user, credential->database);

    return session_describe(text, session);
}

static void source_clear(struct secret_source *source)
{
    if (source->value)
        explicit_bzero(source->value, strlen(source->value));
    free(source->value);
    free(source->name);
    free(source->key);
    free(source->fallback);
    strings_free(&source->helper.command);
    free(source->helper.program);
    free(source->helper.search);
}

void credential_clear(struct credential *credential)
{
    FOR_EACH (source, credential->sources)
        source_clear(source);
    free(credential->sources.items);
    free(credential->name);
    free(credential->env);
    free(credential->placeholder);
    strings_free(&credential->headers);
    free(credential->user);
    free(credential->database);
    free(credential->query);
    free(credential->cookie);
    free(credential->inject_header);
    free(credential->inject_value);
    issuer_clear(&credential->issuer);
}
