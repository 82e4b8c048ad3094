#include "policy/session_rules.h"

void session_rules_finish(struct session_rules *rules, const struct strings *needed)
{
    AUTO_BUF struct buf names = {0};

    FOR_EACH (key, *rules) {
        AUTO_BUF struct buf patterns = {0};

        wildcards_add_text(&patterns, &key->patterns);
        key->is_needed = strings_contain(needed, key->name);
        key->if_unset =
            mem_format("the policy needs a session value for '%s'; give it with --set %s=VALUE",
                       key->name, key->name);
        key->if_unsuited =
            mem_format("the session's '%s' must match %s", key->name, buf_string(&patterns));
        if (key == session_rules_find(rules, slice_of(key->name)))
            buf_format(&names, "%s%s", buf_len(&names) ? ", " : "", key->name);
    }
    if (rules->count)
        rules->if_undeclared = mem_format(
            "the session has a key that the policy's 'session' does not declare; it takes: %s",
            buf_string(&names));
}

void session_rules_free(struct session_rules *rules)
{
    FOR_EACH (key, *rules) {
        free(key->name);
        wildcards_free(&key->patterns);
        free(key->if_unset);
        free(key->if_unsuited);
    }
    free(rules->items);
    free(rules->if_undeclared);
}

const struct session_key *session_rules_find(const struct session_rules *rules, struct slice name)
{
    FOR_EACH (key, *rules)
        if (slice_equal(slice_of(key->name), name))
            return key;
    return NULL;
}

bool session_rules_need_no_token(const struct session_rules *rules, struct error *error)
{
    FOR_EACH (key, *rules)
        if (key->is_needed)
            return source_location_error(
                key->place, error,
                "only a token can set {session:%s}, so this policy is for "
                "'keymoat serve --tokens'; try it with 'keymoat explain --set %s=VALUE'",
                key->name, key->name);
    return true;
}

/* Whether it reads the same to a server, a file system and a command. Servers differ over `%`, `;`
 * and a backslash (path.h), so with one of those a value could name another session's path. So
 * could `..?` in a URL, and `..data`, which in a Kubernetes volume leads back to the top. */
static bool is_literal(struct slice value)
{
    struct slice part;

    for (size_t i = 0; i < value.len; i++)
        if (value.ptr[i] == '%' || value.ptr[i] == ';' || value.ptr[i] == '\\')
            return false;
    for (bool has_more = true; has_more;) {
        has_more = slice_split(&value, '/', &part);
        if (!part.len || part.ptr[0] == '-' || slice_trim(part).len < part.len ||
            slice_equal(part, S(".")) || slice_starts(part, S("..")))
            return false;
    }
    return true;
}

static const char *check_value(const struct session_rules *rules, struct slice name,
                               struct slice value)
{
    if (!rules->count)
        return "the session has values, and the policy has no 'session' that declares them";
    if (!session_rules_find(rules, name))
        return rules->if_undeclared;
    if (!is_literal(value))
        return "a session's value may have no '%', ';' or backslash, and no part between slashes "
               "that is empty, is '.', starts with '..' or '-', or has a space at either end";
    FOR_EACH (key, *rules)
        if (slice_equal(slice_of(key->name), name) && !wildcards_allow(&key->patterns, value))
            return key->if_unsuited;
    return NULL;
}

const char *session_rules_check_given(const struct session_rules *rules,
                                      const struct session_values *session)
{
    const char *objection = NULL;

    for (struct slice rest = session_values_all(session), name, value;
         !objection && session_values_next(&rest, &name, &value);)
        objection = check_value(rules, name, value);
    return objection;
}

const char *session_rules_check(const struct session_rules *rules,
                                const struct session_values *session)
{
    const char *objection = session_rules_check_given(rules, session);

    FOR_EACH (key, *rules)
        if (!objection && key->is_needed && !session_values_get(session, slice_of(key->name)).len)
            objection = key->if_unset;
    return objection;
}
