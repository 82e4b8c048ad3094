/* `connect_to` and the parent proxy. Its URL may hold a password, so no message quotes it. */
#include "config/schema.h"
#include "net/parent_proxy.h"

static bool same_destinations(const struct host_pattern *a, const struct host_pattern *b)
{
    return a->kind == b->kind && a->port == b->port && hostname_equal(&a->host, &b->host);
}

static bool add_redirect(struct loader *loader, struct route *route, struct host_pattern from,
                         const struct node *to)
{
    struct redirect redirect = {.from = from, .is_services_own = route != &loader->upstream};

    if (to->kind != NODE_TEXT || !host_pattern_parse(slice_of(to->text), &redirect.to) ||
        redirect.to.kind != HOST_PATTERN_NAME)
        return schema_fail(loader, to,
                           "'connect_to' takes an address or a name with an optional port and no "
                           "scheme, such as 127.0.0.1:5432 or \"[::1]:8080\"; or a mapping from "
                           "hosts to those");
    FOR_EACH (other, route->connect_to)
        if (same_destinations(&other->from, &from))
            return same_destinations(&other->to, &redirect.to) ||
                   schema_fail(loader, to, "'connect_to' already points these hosts at %s",
                               other->to.host.text);
    VEC_PUSH(route->connect_to, redirect);
    return true;
}

bool keys_read_connect_to(struct loader *loader, const struct node *node, void *target)
{
    struct host_pattern from = {.kind = HOST_PATTERN_ANY};

    if (node->kind != NODE_MAP)
        return add_redirect(loader, target, from, node);
    FOR_EACH (key, node->children) {
        if (!host_pattern_parse(slice_of((*key)->text), &from) || from.kind == HOST_PATTERN_RANGE)
            return schema_fail(loader, *key,
                               "'%.64s' is not a host such as db.example.com, db.example.com:5432 "
                               "or \"*.example.com\"; write it with no scheme",
                               (*key)->text);
        if (!add_redirect(loader, target, from, (*key)->value))
            return false;
    }
    return true;
}

bool keys_read_proxy(struct loader *loader, const struct node *node, UNUSED void *target)
{
    struct proxy_settings *proxy = &loader->policy->proxy;
    bool is_none = slice_equal_nocase(slice_of(node->text), S("none"));
    const char *text = is_none ? "" : node->text;
    struct parent_url url = {0};

    if (node->text[0] == '$')
        return schema_fail(loader, node,
                           "variables are not expanded here; with no 'proxy', HTTPS_PROXY is used");
    if (!is_none && !parent_url_parse(slice_of(text), &url, loader->error))
        return source_location_prefix(node->place, loader->error);
    if (proxy->url && strcmp(proxy->url, text) != 0)
        return schema_fail(loader, node, "'proxy' has another value at %s",
                           source_location_format(proxy->place).text);
    if (!proxy->url)
        proxy->url = mem_strdup(text);
    proxy->place = node->place;
    if (url.password.len)
        loader_note_password(loader);
    return true;
}

bool keys_read_proxy_password(struct loader *loader, const struct node *node, UNUSED void *target)
{
    struct proxy_settings *proxy = &loader->policy->proxy;

    if (node->kind != NODE_MAP || node->children.count != 1 ||
        !(schema_find(node, "env") || schema_find(node, "file")))
        return schema_fail(loader, node,
                           "'proxy_password' says where the password is: {env: NAME} or "
                           "{file: PATH}");
    if (proxy->password.name)
        return schema_fail(loader, node, "'proxy_password' is set by another policy too");

    struct credential holder = {0};
    bool is_read = keys_read_source(loader, node, &holder);

    if (holder.sources.count)
        proxy->password = holder.sources.items[0];
    free(holder.sources.items);
    return is_read;
}

bool keys_read_proxy_resolves(struct loader *loader, const struct node *node, UNUSED void *target)
{
    struct proxy_settings *proxy = &loader->policy->proxy;
    bool before = proxy->resolves;

    if (!schema_read_bool(loader, node, &proxy->resolves))
        return false;
    if (proxy->resolves_place.file && proxy->resolves != before)
        return schema_fail(loader, node, "'proxy_resolves' has another value at %s",
                           source_location_format(proxy->resolves_place).text);
    proxy->resolves_place = node->place;
    return true;
}

bool keys_read_no_proxy(struct loader *loader, const struct node *node, UNUSED void *target)
{
    for (struct slice rest = slice_of(node->text), entry; host_pattern_list_next(&rest, &entry);)
        if (!host_patterns_add_bypass(&loader->policy->proxy.bypass, entry))
            return schema_fail(loader, node,
                               "'%.*s' is not a name, an address, a range such as 10.0.0.0/8 or "
                               "\"*\"",
                               EXCERPT_ARG(entry));
    return true;
}
