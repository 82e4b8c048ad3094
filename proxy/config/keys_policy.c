/* The top level of a policy, `upstream` and `tests`. */
#include "config/schema.h"
#include "net/published_ports.h"

static bool read_version(struct loader *loader, const struct node *node, UNUSED void *target)
{
    return strcmp(node->text, "1") == 0 || strcmp(node->text, "1.0") == 0 ||
           schema_fail(loader, node, "this keymoat reads version 1 of the format, not '%.64s'",
                       node->text);
}

static bool read_name(struct loader *loader, const struct node *node, void *target)
{
    if (node->kind == NODE_LIST || node->kind == NODE_MAP)
        return schema_fail(loader, node, "'name' must be text");
    if (node->kind == NODE_NULL || loader->document->is_included || *(char **)target)
        return true;
    return schema_read_string(loader, node, target);
}

static bool read_include(struct loader *loader, const struct node *node, UNUSED void *target)
{
    return loader_include(loader, node->text, node->place);
}

bool keys_read_ca_file(struct loader *loader, const struct node *node, void *target)
{
    char *path = loader_absolute_path(loader, node->text, node->place);

    if (!path)
        return false;
    strings_add(target, path);
    VEC_PUSH(loader->ca_files, (struct named_file){path, node->place});
    return true;
}

bool keys_read_address_range(struct loader *loader, const struct node *node, void *target)
{
    struct address_ranges *ranges = target;
    struct address_range range;

    if (!address_range_parse(slice_of(node->text), &range))
        return schema_fail(loader, node,
                           "'%.64s' is not an IP address, or a range such as 10.2.0.0/16",
                           node->text);
    VEC_PUSH(*ranges, range);
    return true;
}

static bool read_name_server(struct loader *loader, const struct node *node, UNUSED void *target)
{
    struct name_server server = {.port = DNS_PORT};
    struct slice text = slice_of(node->text);
    struct endpoint endpoint;

    if (!address_parse(text, &server.address)) {
        if (!endpoint_parse(SCHEME_TCP, text, &endpoint) ||
            !address_parse(hostname_slice(&endpoint.host), &server.address))
            return schema_fail(loader, node,
                               "'%.64s' is not a DNS server's address, such as 10.0.0.2, "
                               "10.0.0.2:5353 or \"[fd00::2]:53\"",
                               node->text);
        server.port = endpoint.port;
    }
    VEC_PUSH(loader->policy->dns, server);
    return true;
}

static bool read_upstream(struct loader *loader, const struct node *node, UNUSED void *target)
{
    static const struct key keys[] = {
        {"ca_files", keys_read_ca_file, offsetof(struct route, ca_files), KEY_LIST | KEY_TEXT},
        {"allow_addresses", keys_read_address_range, offsetof(struct route, allow_addresses),
         KEY_LIST | KEY_TEXT},
        {"dns", read_name_server, 0, KEY_LIST | KEY_TEXT},
        {"proxy", keys_read_proxy, 0, KEY_TEXT},
        {"proxy_password", keys_read_proxy_password, 0, 0},
        {"proxy_resolves", keys_read_proxy_resolves, 0, KEY_TEXT},
        {"no_proxy", keys_read_no_proxy, 0, KEY_LIST | KEY_TEXT},
        {"connect_to", keys_read_connect_to, 0, 0},
        {0},
    };

    return schema_read(loader, node, "'upstream'", keys, &loader->upstream);
}

static bool read_dns_pool(struct loader *loader, const struct node *node, void *target)
{
    struct address_range *pool = target, range;

    if (!address_range_parse(slice_of(node->text), &range) || range.base.family != AF_INET ||
        range.prefix < DNS_POOL_PREFIX_MIN || range.prefix > DNS_POOL_PREFIX_MAX)
        return schema_fail(
            loader, node, "'dns_pool' must be an IPv4 range from /%d to /%d, such as 198.18.0.0/15",
            DNS_POOL_PREFIX_MIN, DNS_POOL_PREFIX_MAX);

    uint8_t first = range.base.bytes[0];

    if (first == 0 || first == 127 || (first >= 224 && first < 240) || first == 255)
        return schema_fail(loader, node,
                           "connections to %s would not reach keymoat; 'dns_pool' needs unicast "
                           "addresses outside loopback",
                           node->text);
    if (loader->dns_pool_place.file &&
        (range.prefix != pool->prefix || !address_in_range(&range.base, pool)))
        return schema_fail(loader, node, "'dns_pool' has another value at %s",
                           source_location_format(loader->dns_pool_place).text);
    loader->dns_pool_place = node->place;
    *pool = range;
    return true;
}

static bool read_publish(struct loader *loader, const struct node *node, void *target)
{
    struct forwarded_port port;

    if (!published_ports_parse("publish", node->text, &port, loader->error))
        return source_location_prefix(node->place, loader->error);
    if (!strings_contain(target, node->text))
        strings_add(target, node->text);
    return true;
}

static bool add_test(struct loader *loader, const struct node *node, struct policy_test test,
                     const struct session_values *session)
{
    test.session = session;
    test.place = node->place;
    if (!test_request_parse(slice_of(node->text), &test.request, loader->error))
        return source_location_prefix(node->place, loader->error);
    /* A preset's tests describe it alone: whatever is added may rightly change the verdicts. */
    if (!loader->document->path && !loader->document->is_alone)
        test_request_free(&test.request);
    else
        VEC_PUSH(loader->policy->tests, test);
    return true;
}

static bool read_allow_test(struct loader *loader, const struct node *node, void *target)
{
    return add_test(loader, node, (struct policy_test){.expects_allow = true}, target);
}

static bool read_ask_test(struct loader *loader, const struct node *node, void *target)
{
    return add_test(loader, node, (struct policy_test){.expects_ask = true}, target);
}

static bool read_deny_test(struct loader *loader, const struct node *node, void *target)
{
    return add_test(loader, node, (struct policy_test){0}, target);
}

static bool read_tests(struct loader *loader, const struct node *node, UNUSED void *target)
{
    static const struct key keys[] = {
        {"session", keys_read_session_values, 0, KEY_TENANT},
        {"allow", read_allow_test, 0, KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"deny", read_deny_test, 0, KEY_LIST | KEY_TEXT | KEY_TENANT},
        {"ask", read_ask_test, 0, KEY_LIST | KEY_TEXT | KEY_TENANT},
        {0},
    };
    struct session_values *session = NEW(struct session_values);

    VEC_PUSH(loader->policy->test_sessions, session);
    return schema_read(loader, node, "'tests'", keys, session);
}

/* Compiled keys are read into a struct policy, and the others into a struct config. */
static const struct key policy_keys[] = {
    {"version", read_version, 0, KEY_FIRST | KEY_TEXT | KEY_TENANT},
    {"name", read_name, offsetof(struct policy, name), KEY_COMPILED | KEY_TENANT},
    {"include", read_include, 0, KEY_LIST | KEY_TEXT | KEY_TENANT},
    {"services", keys_read_services, 0, KEY_COMPILED | KEY_TENANT},
    {"session", keys_read_session, offsetof(struct policy, session), KEY_COMPILED | KEY_TENANT},
    {"secrets", keys_read_secrets, 0, KEY_COMPILED | KEY_TENANT},
    {"allow", keys_read_allow_option, 0,
     KEY_COMPILED | KEY_LAST | KEY_LIST | KEY_TEXT | KEY_TENANT},
    {"upstream", read_upstream, 0, KEY_COMPILED},
    {"dns_pool", read_dns_pool, offsetof(struct config, server.dns_pool), KEY_TEXT},
    {"agent", keys_read_agent, offsetof(struct config, sandbox.agents), 0},
    {"home", keys_read_home_file, 0, KEY_LIST | KEY_TENANT},
    {"user_files", keys_read_user_files, 0, KEY_LIST},
    {"tests", read_tests, 0, KEY_COMPILED | KEY_TENANT},
    {"fs", keys_read_fs, offsetof(struct config, sandbox.fs), 0},
    {"env", keys_read_env, offsetof(struct config, sandbox.variables), KEY_TENANT},
    {"limits", keys_read_limits, 0, 0},
    {"publish", read_publish, offsetof(struct config, sandbox.published), KEY_LIST | KEY_TEXT},
    {"ssh", keys_read_ssh, offsetof(struct config, sandbox.ssh_hosts), 0},
    {"audit", keys_read_audit, offsetof(struct config, server.audit), 0},
    {"admit", keys_read_admit, offsetof(struct config, server.admit), 0},
    {"sandbox", keys_read_sandbox, offsetof(struct config, sandbox.fs), 0},
    {0},
};

bool keys_read_settings(struct loader *loader, const struct node *node, void *target)
{
    return schema_read(loader, node, "a policy", policy_keys, target);
}

static bool is_policy_key(const char *name)
{
    for (const struct key *key = policy_keys; key->name; key++)
        if (strcmp(key->name, name) == 0)
            return true;
    return false;
}

/* An unknown key stays, to be refused: it may be `admit`, misspelt. */
void keys_keep_admit(struct node *root)
{
    size_t kept = 0;

    if (root->kind != NODE_MAP)
        return;
    FOR_EACH (key, root->children)
        if (!is_policy_key((*key)->text) ||
            http_list_contains(S("admit,include,name,upstream,version"), slice_of((*key)->text)))
            root->children.items[kept++] = *key;
    root->children.count = kept;
}

static bool read_compiled(struct loader *loader, const struct node *node, unsigned flags,
                          void *target)
{
    for (const struct key *key = policy_keys; key->name; key++) {
        const struct node *value =
            (key->flags & (KEY_COMPILED | KEY_LAST)) == flags ? schema_find(node, key->name) : NULL;

        if (value && !schema_read_value(loader, value, key, target))
            return false;
    }
    return true;
}

bool keys_read_rules(struct loader *loader, const struct node *node, void *target)
{
    return read_compiled(loader, node, KEY_COMPILED, target);
}

bool keys_read_last_rules(struct loader *loader, const struct node *node, void *target)
{
    return read_compiled(loader, node, KEY_COMPILED | KEY_LAST, target);
}
