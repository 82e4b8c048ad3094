/* A service's content rules. Where it is extended, `git`, and `graphql` or `mcp` for the same path,
 * add to the rule that it has. */
#include "config/schema.h"

static struct content_rules *rules_of(void *draft)
{
    return &((struct draft *)draft)->service->content;
}

/* Takes `text`. */
static struct content_rule *add_rule(struct content_rules *rules, enum content_kind kind,
                                     char *text, struct source_location place)
{
    VEC_PUSH(*rules, (struct content_rule){.kind = kind, .label = {.text = text, .place = place}});
    return &rules->items[rules->count - 1];
}

static struct content_rule *find_rule(struct content_rules *rules, enum content_kind kind,
                                      const char *text, struct source_location place)
{
    FOR_EACH (rule, *rules)
        if (strcmp(rule->label.text, text) == 0)
            return rule;
    return add_rule(rules, kind, mem_strdup(text), place);
}

static bool read_pattern(struct loader *loader, const struct node *node, void *target)
{
    return wildcards_add(target, node->text, loader->error) ||
           source_location_prefix(node->place, loader->error);
}

static bool read_name(struct loader *loader, const struct node *node, void *target)
{
    return strcmp(node->text, "all") == 0 ? wildcards_add(target, "**", loader->error)
                                          : read_pattern(loader, node, target);
}

bool keys_read_scan(struct loader *loader, const struct node *node, void *target)
{
    struct content_rule *rule = find_rule(rules_of(target), CONTENT_SCAN, "scan", node->place);
    bool blocks = strcmp(node->text, "block") == 0;

    if (!blocks && strcmp(node->text, "warn") != 0)
        return schema_fail(loader, node, "'scan' is warn or block, not '%.64s'", node->text);
    rule->scan_blocks |= blocks;
    return rules_add(&rule->requests, S("all"), node->place, loader->error);
}

bool keys_read_body_limit(struct loader *loader, const struct node *node, void *target)
{
    struct content_rules *rules = rules_of(target);
    uint64_t limit;

    if (!resource_parse_size(slice_of(node->text), &limit) || !limit || limit > CONTENT_BODY_MAX)
        return schema_fail(loader, node, "'body_limit' is a size of up to %zuMiB, not '%.64s'",
                           CONTENT_BODY_MAX / MIB, node->text);
    if (!rules->body_limit || limit < rules->body_limit)
        rules->body_limit = (size_t)limit;
    return true;
}

static bool read_ref(struct loader *loader, const struct node *node, void *target)
{
    if (strcmp(node->text, "all") != 0 && strcmp(node->text, "**") != 0 &&
        !slice_starts(slice_of(node->text), S("refs/")))
        return schema_fail(loader, node, "write a ref in full, such as 'refs/heads/%.64s'",
                           node->text);
    return read_name(loader, node, target);
}

static bool read_delete(struct loader *loader, const struct node *node, void *target)
{
    bool wanted = false, done = schema_read_bool(loader, node, &wanted);

    *(bool *)target |= wanted;
    return done;
}

bool keys_read_git(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"push", read_ref, offsetof(struct git_rule, push), KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"delete", read_delete, offsetof(struct git_rule, may_delete), KEY_TEXT | KEY_TENANT},
        {"options", read_name, offsetof(struct git_rule, options),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {0},
    };
    struct content_rule *rule = find_rule(rules_of(target), CONTENT_GIT, "git", node->place);

    return rules_add(&rule->requests, S("/**git-receive-pack**"), node->place, loader->error) &&
           schema_read(loader, node, "'git'", keys, &rule->git);
}

static bool read_forge_type(struct loader *loader, const struct node *node, void *target)
{
    static const char *const names[] = {
        [FORGE_GITHUB] = "github",
        [FORGE_GITHUB_API] = "github-api",
        [FORGE_GITHUB_LFS] = "github-lfs",
        [FORGE_GITLAB] = "gitlab",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(node->text, names[i]) == 0) {
            *(enum forge_type *)target = (enum forge_type)i;
            return true;
        }
    }
    return schema_fail(loader, node,
                       "'type' is github, github-api, github-lfs or gitlab, not '%.64s'",
                       node->text);
}

static bool read_forge_host(struct loader *loader, const struct node *node, void *target)
{
    struct endpoint endpoint;

    if (strchr(node->text, ':') || !endpoint_parse(SCHEME_HTTPS, slice_of(node->text), &endpoint))
        return schema_fail(loader, node, "'host' is just a name, such as gitlab.example.com");
    *(char **)target = mem_strdup(endpoint.host.text);
    return true;
}

static bool read_repository(struct loader *loader, const struct node *node, void *target)
{
    if (!forge_is_pattern(slice_of(node->text)))
        return schema_fail(loader, node, "write a repository as OWNER/REPO, OWNER/* or */*");
    strings_add(target, node->text);
    return true;
}

bool keys_read_forge(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"type", read_forge_type, offsetof(struct forge_rule, type),
         KEY_REQUIRED | KEY_TEXT | KEY_TENANT},
        {"host", read_forge_host, offsetof(struct forge_rule, host),
         KEY_REQUIRED | KEY_TEXT | KEY_TENANT},
        {"repositories", read_repository, offsetof(struct forge_rule, repositories),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {0},
    };
    struct content_rule *rule =
        find_rule(rules_of(target), CONTENT_FORGE, FORGE_LABEL, node->place);

    if (rule->forge.host)
        return schema_fail(loader, node, "the service has a 'forge' rule already, at %s",
                           source_location_format(rule->label.place).text);
    return schema_read(loader, node, "'forge'", keys, &rule->forge);
}

/* Servers also answer below the path that they are mounted on, or with a format's suffix. */
static bool read_endpoint(struct loader *loader, struct content_rule *rule, const char *path,
                          struct source_location place)
{
    static const char *const endings[] = {"", "/**", ".*"};
    struct slice stem = slice_of(path);

    if (!slice_starts(stem, S("/")))
        return source_location_error(place, loader->error, "'path' must start with a slash");
    stem.len -= stem.len > 1 && slice_ends(stem, S("/"));
    for (size_t i = 0; i < (stem.len > 1 ? COUNT_OF(endings) : 1); i++) {
        AUTO_FREE char *text = mem_format("%.*s%s", SLICE_ARG(stem), endings[i]);

        if (!rules_add(&rule->requests, slice_of(text), place, loader->error))
            return false;
    }
    return true;
}

static bool read_nothing(UNUSED struct loader *loader, UNUSED const struct node *node,
                         UNUSED void *target)
{
    return true;
}

/* A rule for the endpoint at `path`, which by default is named for the protocol. */
static bool read_protocol(struct loader *loader, const struct node *node, enum content_kind kind,
                          const char *name, const struct key *keys, struct content_rules *rules)
{
    const struct node *given = schema_find(node, "path");
    AUTO_FREE char *path =
        given && given->kind == NODE_TEXT ? mem_strdup(given->text) : mem_format("/%s", name);
    AUTO_FREE char *label = mem_format("%s %s", name, path), *what = mem_format("'%s'", name);
    struct content_rule *rule = find_rule(rules, kind, label, node->place);

    return schema_read(loader, node, what, keys, rule) &&
           read_endpoint(loader, rule, path, (given ? given : node)->place);
}

/* Null is an empty mapping here, and not an empty list: the rule then allows nothing. */
static bool read_protocols(struct loader *loader, const struct node *node, enum content_kind kind,
                           const char *name, const struct key *keys, struct content_rules *rules)
{
    if (node->kind != NODE_LIST)
        return read_protocol(loader, node, kind, name, keys, rules);
    FOR_EACH (item, node->children)
        if (!read_protocol(loader, *item, kind, name, keys, rules))
            return false;
    return true;
}

bool keys_read_graphql(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"path", read_nothing, 0, KEY_TEXT | KEY_TENANT},
        {"queries", read_name, offsetof(struct content_rule, graphql[OPERATION_QUERY]),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"mutations", read_name, offsetof(struct content_rule, graphql[OPERATION_MUTATION]),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"subscriptions", read_name, offsetof(struct content_rule, graphql[OPERATION_SUBSCRIPTION]),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {0},
    };

    return read_protocols(loader, node, CONTENT_GRAPHQL, "graphql", keys, rules_of(target));
}

static bool read_field(struct loader *loader, const struct node *node, void *target)
{
    return field_rule_parse(target, node->text, loader->error) ||
           source_location_prefix(node->place, loader->error);
}

static bool read_arguments(struct loader *loader, const struct node *node, void *target)
{
    struct tool_rule *tool = target;

    if (node->kind != NODE_MAP)
        return schema_fail(loader, node,
                           "'arguments' must be a mapping from names to patterns, such as "
                           "'path: /docs/**'");
    FOR_EACH (name, node->children) {
        const struct key key = {(*name)->text, read_pattern, offsetof(struct field_rule, allow),
                                KEY_LIST | KEY_TEXT};

        VEC_PUSH(tool->arguments, (struct field_rule){.has_allow = true, .is_required = true});

        struct field_rule *field = &tool->arguments.items[tool->arguments.count - 1];

        if (!read_field(loader, *name, field) ||
            !schema_read_value(loader, (*name)->value, &key, field))
            return false;
    }
    return true;
}

static bool read_tool(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"name", read_name, offsetof(struct tool_rule, names),
         KEY_REQUIRED | KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"arguments", read_arguments, 0, KEY_TENANT},
        {0},
    };
    struct content_rule *rule = target;

    VEC_PUSH(rule->mcp, (struct tool_rule){.place = node->place});

    struct tool_rule *tool = &rule->mcp.items[rule->mcp.count - 1];

    return node->kind == NODE_TEXT ? read_name(loader, node, &tool->names)
                                   : schema_read(loader, node, "a tool", keys, tool);
}

bool keys_read_mcp(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"path", read_nothing, 0, KEY_TEXT | KEY_TENANT},
        {"tools", read_tool, 0, KEY_REQUIRED | KEY_LIST | KEY_TENANT},
        {0},
    };

    return read_protocols(loader, node, CONTENT_MCP, "mcp", keys, rules_of(target));
}

/* This is a `json` rule on Git LFS's batch API, to which an extension can add. */
bool keys_read_lfs(struct loader *loader, const struct node *node, void *target)
{
    struct content_rule *rule = find_rule(rules_of(target), CONTENT_JSON, "lfs", node->place);

    if (strcmp(node->text, "download") != 0 && strcmp(node->text, "upload") != 0)
        return schema_fail(loader, node, "'lfs' takes download and upload, not '%.64s'",
                           node->text);
    if (!read_pattern(loader, node, &rule->json.allow))
        return false;
    if (rule->requests.count)
        return true;
    rule->json.has_allow = rule->json.is_required = true;
    return field_rule_parse(&rule->json, "operation", loader->error) &&
           rules_add(&rule->requests, S("POST /**/info/lfs/objects/batch**"), node->place,
                     loader->error);
}

static bool read_unless(struct loader *loader, const struct node *node, void *target)
{
    struct field_rule *field = target;

    if (node->kind != NODE_MAP)
        return schema_fail(loader, node,
                           "'unless' must be a mapping from keys to true or false, such as "
                           "'offline: true'");
    FOR_EACH (name, node->children) {
        const struct key key = {(*name)->text, schema_read_bool, offsetof(struct field_flag, value),
                                KEY_TEXT};

        VEC_PUSH(field->unless, (struct field_flag){.key = mem_strdup((*name)->text)});
        if (!schema_read_value(loader, (*name)->value, &key,
                               &field->unless.items[field->unless.count - 1]))
            return false;
    }
    return true;
}

bool keys_read_json(struct loader *loader, const struct node *node, void *target)
{
    static const struct key keys[] = {
        {"request", keys_read_restriction, offsetof(struct content_rule, requests),
         KEY_REQUIRED | KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"field", read_field, offsetof(struct content_rule, json),
         KEY_REQUIRED | KEY_TEXT | KEY_TENANT},
        {"allow", read_pattern, offsetof(struct content_rule, json.allow),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"deny", read_pattern, offsetof(struct content_rule, json.deny),
         KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"required", schema_read_bool, offsetof(struct content_rule, json.is_required),
         KEY_TEXT | KEY_TENANT},
        {"unless", read_unless, offsetof(struct content_rule, json), KEY_TENANT},
        {0},
    };
    const struct node *field = schema_find(node, "field");
    struct content_rule *rule = add_rule(
        rules_of(target), CONTENT_JSON,
        mem_format("json %s", field && field->kind == NODE_TEXT ? field->text : ""), node->place);

    rule->json.has_allow = schema_find(node, "allow") != NULL;
    if (!schema_read(loader, node, "a 'json' rule", keys, rule))
        return false;
    if (!rule->requests.count)
        return schema_fail(loader, node, "'request' is empty; write one such as 'POST /v1/**'");
    return rule->json.has_allow || rule->json.deny.count || rule->json.is_required ||
           schema_fail(loader, node, "a 'json' rule needs 'allow' or 'deny'");
}
