#include "config/session_secrets.h"

#include "base/path.h"
#include "policy/session_reference.h"

/* One pattern that covers every value which the key may have. */
static const char *cover_of(const struct policy *policy, struct slice name)
{
    const struct session_key *key = session_rules_find(&policy->session, name);

    if (!key)
        return "**";
    if (key->patterns.count == 1)
        return key->patterns.items->text;
    FOR_EACH (pattern, key->patterns)
        if (strchr(pattern->text, '/') || strstr(pattern->text, "**"))
            return "**";
    return "*";
}

/* A tenant's paths stay relative where there is no --secrets-dir. For free(). */
static char *resolve(const char *path)
{
    return path[0] == '/' ? path_destination(path) : mem_strdup(path);
}

/* The pattern for every file that `path` may name, with the links in its fixed folder resolved. A
 * star of the path's own only makes it cover more. */
static struct glob files_named_by(const struct policy *policy, const char *path)
{
    struct slice rest = slice_of(path), before, key;
    AUTO_FREE char *folder = slice_dup(session_take_folder(&rest));
    AUTO_FREE char *real = resolve(folder);
    AUTO_BUF struct buf pattern = {0};

    buf_format(&pattern, "%s/", strcmp(real, "/") == 0 ? "" : real);
    while (session_take_reference(&rest, &before, &key))
        buf_format(&pattern, "%.*s%s", SLICE_ARG(before), cover_of(policy, key));
    buf_add(&pattern, rest);
    return glob_of_text(buf_slice(&pattern), false);
}

static bool may_name(const struct policy *policy, const struct glob *own, const char *path)
{
    CLEANUP(glob_free) struct glob named = files_named_by(policy, path);
    AUTO_FREE char *real = session_is_referred_to(slice_of(path)) ? NULL : resolve(path);

    return globs_overlap(own, &named) || (real && glob_matches(own, slice_of(real)));
}

static bool check_rivals(const struct policy *policy, const char *path, struct error *error)
{
    CLEANUP(glob_free) struct glob own = files_named_by(policy, path);
    CLEANUP(strings_free) struct strings files = {0};

    policy_list_secret_files(policy, &files);
    FOR_EACH (other, files)
        if (strcmp(*other, path) != 0 && may_name(policy, &own, *other))
            return error_set(error,
                             "a session's value could turn %s into %s, which is another secret; "
                             "give the sessions' secrets a folder of their own",
                             path, *other);
    return true;
}

/* With `{session:a}-{session:b}`, the values x-y and z would name the file of x and y-z. */
static bool check_parts(const struct policy *policy, const char *path, struct error *error)
{
    struct slice rest = slice_of(path), part, before, key;
    size_t any_depth = 0;

    session_take_folder(&rest);
    for (bool has_more = true; has_more;) {
        has_more = slice_split(&rest, '/', &part);
        if (!part.len || slice_equal(part, S(".")) || slice_equal(part, S("..")))
            return error_set(error, "after {session:KEY}, %s may have no '.', '..' or empty part",
                             path);
        if (session_take_reference(&part, &before, &key))
            any_depth += strstr(cover_of(policy, key), "**") != NULL;
        if (session_is_referred_to(part) || any_depth > 1)
            return error_set(error,
                             "two sessions' values could turn %s into the same file; put a slash "
                             "between the values, and let only one have any number of slashes",
                             path);
    }
    return true;
}

static bool check_file(const struct policy *policy, const struct credential *credential,
                       const char *path, struct error *error)
{
    if (credential->type != CREDENTIAL_TOKEN && credential->type != CREDENTIAL_AWS &&
        credential->type != CREDENTIAL_POSTGRES)
        return error_set(
            error,
            "only a credential of type token, aws or postgres can have a file for each session");
    if (credential->sources.count > 1)
        return error_set(error, "a file for each session must be its credential's only source");
    return check_parts(policy, path, error) && check_rivals(policy, path, error);
}

/* GitHub is told only a repository's name, so any owner in the value must be fixed. */
static bool check_repository(const struct policy *policy, struct slice rest, struct error *error)
{
    for (struct slice before, key; session_take_reference(&rest, &before, &key);) {
        const char *cover = cover_of(policy, key), *slash = strrchr(cover, '/');

        if (strstr(cover, "**") ||
            (slash && (before.len || memchr(cover, '*', (size_t)(slash - cover)))))
            return error_set(error,
                             "an installation has one owner, so '%.*s' must match just a name, "
                             "or one pattern such as \"acme/*\"",
                             SLICE_ARG(key));
    }
    return true;
}

static bool check_credential(const struct policy *policy, const struct credential *credential,
                             struct error *error)
{
    FOR_EACH (source, credential->sources)
        if (source_is_per_session(source) && !check_file(policy, credential, source->name, error))
            return false;
    FOR_EACH (repository, credential->issuer.repositories)
        if (!check_repository(policy, slice_of(*repository), error))
            return false;
    return true;
}

bool session_secrets_check(const struct policy *policy, struct error *error)
{
    CLEANUP(strings_free) struct strings keys = {0}, variables = {0};

    FOR_EACH (service, policy->services) {
        FOR_EACH (credential, (*service)->credentials) {
            if (!credential_list_session_keys(credential, &keys) ||
                (credential->env && strings_contain(&variables, credential->env)))
                continue;
            if (variables.count == SESSION_CREDENTIALS_MAX)
                return source_location_error(credential->place, error,
                                             "up to %d credentials can depend on the session",
                                             SESSION_CREDENTIALS_MAX);
            strings_add(&variables, credential->env ? credential->env : "");
            if (!check_credential(policy, credential, error))
                return error_set(error, "%s: credential %s: %s",
                                 source_location_format(credential->place).text, credential->name,
                                 error->text);
        }
    }
    return true;
}
