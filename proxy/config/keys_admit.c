/* The keys of `admit`. */
#include "config/schema.h"
#include "policy/session_values.h"

#define ENTRY(member) offsetof(struct admit_entry, member)

/* These sign, with one set of keys, for anyone who has an account, and for any audience. */
static const char *const public_issuers[] = {
    "accounts.google.com",
    "https://accounts.google.com",
    "https://agent.buildkite.com",
    "https://app.terraform.io",
    "https://gitlab.com",
    "https://oidc.modal.com",
    "https://token.actions.githubusercontent.com",
};

static bool read_path(struct loader *loader, const struct node *node, void *target)
{
    *(char **)target = loader_absolute_path(loader, node->text, node->place);
    return *(char **)target != NULL;
}

static bool read_keys(struct loader *loader, const struct node *node, void *target)
{
    CLEANUP(token_url_clear) struct token_url url = {0};
    struct key_source *source = target;

    if (!strstr(node->text, "://"))
        return read_path(loader, node, &source->file);
    if (!token_url_parse(slice_of(node->text), false, &url, loader->error))
        return schema_fail(loader, node, "'keys' takes a JWKS file, or the https:// URL of one");
    source->url = STEAL(url.text);
    return true;
}

static bool read_pattern(struct loader *loader, const struct node *node, void *target)
{
    return wildcards_add(target, node->text, loader->error) ||
           source_location_prefix(node->place, loader->error);
}

static bool add_condition(struct loader *loader, const struct node *node, const char *claim,
                          struct admit_entry *entry)
{
    VEC_PUSH(entry->match, (struct admit_condition){.claim = mem_strdup(claim)});

    struct wildcards *patterns = &entry->match.items[entry->match.count - 1].patterns;

    return schema_read_value(loader, node,
                             &(struct key){claim, read_pattern, 0, KEY_LIST | KEY_TEXT},
                             patterns) &&
           (patterns->count || schema_fail(loader, node, "'%.64s' needs a value to match", claim));
}

/* NOLINTNEXTLINE(misc-no-recursion): a document nests no deeper than POLICY_NESTING_MAX. */
static bool add_conditions(struct loader *loader, const struct node *node, const char *outer,
                           struct admit_entry *entry)
{
    if (node->kind != NODE_MAP || node->children.count == 0)
        return schema_fail(loader, node, "'match' takes claims and their values: {team: web}");
    FOR_EACH (name, node->children) {
        AUTO_FREE char *claim = mem_format("%s%s%s", outer, *outer ? "/" : "", (*name)->text);
        const struct node *value = (*name)->value;

        if (!(value->kind == NODE_MAP ? add_conditions : add_condition)(loader, value, claim,
                                                                        entry))
            return false;
    }
    return true;
}

static bool read_match(struct loader *loader, const struct node *node, void *target)
{
    return add_conditions(loader, node, "", target);
}

/* Whoever chooses the claim would choose the tenant, so the entry must say which are on offer. */
static bool read_policy_claim(struct loader *loader, const struct node *node, void *target)
{
    struct admit_entry *entry = target;

    entry->policy = mem_strdup(node->text);
    entry->policy_is_claim = true;
    FOR_EACH (condition, entry->match)
        if (strcmp(condition->claim, node->text) == 0)
            return true;
    return schema_fail(loader, node,
                       "say which policies this claim may name, as in match: {%.64s: \"team-*\"}",
                       node->text);
}

static bool read_policy(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {{"claim", read_policy_claim, 0, KEY_REQUIRED | KEY_TEXT},
                                      {0}};

    if (node->kind == NODE_MAP)
        return schema_read(loader, node, "'policy'", keys, target);
    if (node->kind != NODE_TEXT)
        return schema_fail(loader, node, "'policy' takes a policy's name, or {claim: NAME}");
    return schema_read_string(loader, node, &((struct admit_entry *)target)->policy);
}

static bool read_session(struct loader *loader, const struct node *node, void *target)
{
    struct strings *pairs = target;

    if (node->kind != NODE_MAP)
        return schema_fail(loader, node,
                           "'session' takes a claim for each key: {repo: repository}");
    FOR_EACH (key, node->children) {
        const struct node *claim = (*key)->value;

        if (!session_is_key(slice_of((*key)->text)))
            return schema_fail(loader, *key, "a session's key takes " SESSION_KEY_RULE);
        if (claim->kind != NODE_TEXT || !*claim->text)
            return schema_fail(loader, claim, "'%.64s' takes the name of a claim", (*key)->text);
        VEC_PUSH(*pairs, mem_format("%s=%s", (*key)->text, claim->text));
    }
    return true;
}

static bool check_entry(struct loader *loader, const struct node *node,
                        const struct admit_entry *entry)
{
    if (entry->keys.file && (entry->keys.ca_file || entry->keys.token_file))
        return schema_fail(loader, node,
                           "'ca_file' and 'token_file' are for 'keys' that are a URL");
    for (size_t i = 0; i < COUNT_OF(public_issuers) && !entry->match.count; i++)
        if (strcmp(entry->keys.issuer, public_issuers[i]) == 0)
            return schema_fail(loader, node,
                               "anyone can get a JWT from %s; add 'match', with a claim that only "
                               "yours have",
                               public_issuers[i]);
    return true;
}

static bool read_entry(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"issuer", schema_read_string, ENTRY(keys.issuer), KEY_REQUIRED | KEY_TEXT},
        {"audience", schema_read_string, ENTRY(audience), KEY_REQUIRED | KEY_TEXT},
        {"keys", read_keys, ENTRY(keys), KEY_REQUIRED | KEY_TEXT},
        {"ca_file", read_path, ENTRY(keys.ca_file), KEY_TEXT},
        {"token_file", read_path, ENTRY(keys.token_file), KEY_TEXT},
        {"match", read_match, 0, 0},
        {"policy", read_policy, 0, KEY_REQUIRED},
        {"client", schema_read_string, ENTRY(client), KEY_TEXT},
        {"session", read_session, ENTRY(session), 0},
        {0},
    };
    struct admit_entries *entries = target;

    if (entries->count == ADMIT_ENTRIES_MAX)
        return schema_fail(loader, node, "'admit' has more than the limit of %d entries",
                           ADMIT_ENTRIES_MAX);
    VEC_PUSH(*entries, (struct admit_entry){0});

    struct admit_entry *entry = &entries->items[entries->count - 1];

    if (!schema_read(loader, node, "an entry of 'admit'", keys, entry))
        return false;
    if (!entry->client)
        entry->client = mem_strdup("sub");
    return check_entry(loader, node, entry);
}

bool keys_read_admit(struct loader *loader, const struct node *node, void *target)
{
    if (loader->options->has_admit)
        *loader->options->has_admit = true;
    if (loader->options->admit == ADMIT_REFUSED)
        return schema_fail(loader, node,
                           "'admit' needs --tokens, without which no client is asked for one");
    return loader->options->admit == ADMIT_SKIPPED ||
           schema_read_value(loader, node, &(struct key){"admit", read_entry, 0, KEY_LIST}, target);
}

/* Each document follows those that it includes. */
bool keys_check_admit_place(struct loader *loader)
{
    const struct node *admit = NULL;

    FOR_EACH (document, loader->bundle->documents) {
        const struct node *name = schema_find(document->tree.root, "name");

        if (!admit)
            admit = schema_find(document->tree.root, "admit");
        if (document->is_included)
            continue;
        if (admit && name && name->kind != NODE_NULL)
            return schema_fail(loader, admit,
                               "'admit' is for the whole gateway, and %s states a 'name'; move "
                               "'admit' to a -p file that has none",
                               document->label);
        admit = NULL;
    }
    return true;
}
