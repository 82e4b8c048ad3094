#include "config/session_references.h"

#include "config/forge_repositories.h"
#include "config/schema.h"
#include "policy/session_reference.h"

/* The keys that lead to a text, the innermost first. Lists count for nothing. */
struct trail {
    const char *key;
    const struct trail *outer;
};

/* The keys from the top, of which `*` is any. */
static const char *const places[][7] = {
    {"allow"},
    {"env", "set", "*"},
    {"secrets", "*", "file"},
    {"services", "*", "allow"},
    {"services", "*", "ask"},
    {"services", "*", "credential", "database"},
    {"services", "*", "credential", "from", "file"},
    {"services", "*", "credential", "repositories"},
    {"services", "*", "credential", "user"},
    {"services", "*", "deny"},
    {"services", "*", "forge", "repositories"},
    {"services", "*", "git", "options"},
    {"services", "*", "git", "push"},
    {"services", "*", "json", "allow"},
    {"services", "*", "json", "deny"},
    {"services", "*", "json", "request"},
    {"services", "*", "mcp", "tools", "arguments", "*"},
    {"services", "*", "quiet"},
};

static bool leads_to(const struct trail *trail, const char *const *place)
{
    size_t depth = 0;

    while (place[depth])
        depth++;
    for (; trail && depth; trail = trail->outer, depth--)
        if (strcmp(place[depth - 1], "*") != 0 && strcmp(place[depth - 1], trail->key) != 0)
            return false;
    return !trail && !depth;
}

static bool takes_references(const struct trail *trail, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (leads_to(trail, places[i]))
            return true;
    return leads_to(trail, (const char *const[]){"include", NULL}) && loader_forge_preset(text);
}

static bool note(struct loader *loader, const char *text, struct source_location place,
                 bool is_permitted)
{
    struct slice rest = slice_of(text), before, key;

    if (!is_permitted)
        return source_location_error(
            place, loader->error,
            "{session:KEY} cannot stand here. It can in the path of a rule, a forge's repository, "
            "a git ref, a value of a 'json' or 'mcp' rule, a variable that is set, a secret's "
            "'file', a PostgreSQL 'user' or 'database', and a GitHub App's 'repositories'");
    while (session_take_reference(&rest, &before, &key)) {
        AUTO_FREE char *name = slice_dup(key);

        if (strings_contain(&loader->bundle->session_keys, name))
            continue;
        strings_add(&loader->bundle->session_keys, name);
        VEC_PUSH(loader->first_references, place);
    }
    return !session_is_referred_to(rest) ||
           source_location_error(place, loader->error,
                                 "write {session:KEY}, with no space, and a KEY of %s",
                                 SESSION_KEY_RULE);
}

static bool has_reference(const struct node *node)
{
    return node->kind == NODE_TEXT && strstr(node->text, SESSION_REFERENCE_START);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth */
static bool walk(struct loader *loader, const struct node *node, const struct trail *trail)
{
    if (has_reference(node))
        return note(loader, node->text, node->place, takes_references(trail, node->text));
    FOR_EACH (each, node->children) {
        const struct node *child = *each;
        bool is_fine = node->kind == NODE_LIST
                           ? walk(loader, child, trail)
                           : walk(loader, child, NULL) &&
                                 walk(loader, child->value, &(struct trail){child->text, trail});

        if (!is_fine)
            return false;
    }
    return true;
}

bool references_note_in_document(struct loader *loader, const struct node *root)
{
    return walk(loader, root, NULL);
}

bool references_note_in_options(struct loader *loader)
{
    const struct policy_options *options = loader->options;
    const struct {
        const char *name;
        const struct strings *texts;
        bool takes_references;
    } lists[] = {
        {"--allow", &options->allows, true},     {"--env", &options->env.set, true},
        {"--policy", &options->policies, false}, {"--secret", &options->secrets, false},
        {"--push", &options->pushes, false},     {"--read", &options->reads, false},
        {"--write", &options->writes, false},    {"--deny", &options->denials, false},
    };

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        FOR_EACH (text, *lists[i].texts)
            if (strstr(*text, SESSION_REFERENCE_START) &&
                !note(loader, *text, (struct source_location){.file = lists[i].name},
                      lists[i].takes_references ||
                          (lists[i].texts == &options->policies && loader_forge_preset(*text))))
                return false;
    return true;
}

bool references_check_declared(struct loader *loader)
{
    const struct strings *keys = &loader->bundle->session_keys;

    for (size_t i = 0; i < keys->count; i++)
        if (!session_rules_find(&loader->policy->session, slice_of(keys->items[i])))
            return source_location_error(loader->first_references.items[i], loader->error,
                                         "{session:%s} is not declared; say what it must match, "
                                         "as in session: {%s: \"*\"}",
                                         keys->items[i], keys->items[i]);
    return true;
}
