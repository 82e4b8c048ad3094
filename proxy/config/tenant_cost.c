#include "config/tenant_cost.h"

#include "config/schema.h"

static size_t width_of(struct slice pattern)
{
    slice_take(&pattern, slice_find(pattern, '*'));
    return pattern.len - (slice_ends(pattern, S("**")) ? strlen("**") : 0);
}

/* Every text counts, so a key that is added later does too. */
/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth */
static size_t total_width(const struct node *node)
{
    size_t width = node->kind == NODE_TEXT ? width_of(slice_of(node->text)) : 0;

    FOR_EACH (child, node->children)
        width += total_width(node->kind == NODE_MAP ? (*child)->value : *child);
    return width;
}

static size_t width_under(const struct node *map, const char *key)
{
    const struct node *node = schema_find(map, key);

    return node ? total_width(node) : 0;
}

/* These match their patterns against a body, and each reads that body afresh. */
static bool check_content_rules(struct loader *loader, const struct node *root)
{
    static const char *const keys[] = {"forge", "git", "graphql", "json", "lfs", "mcp"};
    const struct node *services = schema_find(root, "services");
    size_t count = 0, width = width_under(root, "session");

    for (size_t i = 0; services && services->kind == NODE_MAP && i < COUNT_OF(keys); i++) {
        FOR_EACH (name, services->children) {
            const struct node *rule = schema_find((*name)->value, keys[i]);

            count += !rule ? 0 : rule->kind == NODE_LIST ? rule->children.count : 1;
            width += rule ? total_width(rule) : 0;
        }
    }
    return (count <= TENANT_CONTENT_RULES_MAX && width <= TENANT_CONTENT_WIDTH_MAX) ||
           schema_fail(loader, root,
                       "a tenant's file can have up to %d content rules, and in their patterns and "
                       "those of 'session' up to %d bytes from a '*' on",
                       TENANT_CONTENT_RULES_MAX, TENANT_CONTENT_WIDTH_MAX);
}

bool tenant_cost_check_file(struct loader *loader, const struct node *root)
{
    if (root->size.values > TENANT_VALUES_MAX || root->size.bytes > TENANT_BYTES_MAX)
        return schema_fail(loader, root,
                           "a tenant's file can have up to %d values and %zu KiB, with its aliases "
                           "written out",
                           TENANT_VALUES_MAX, TENANT_BYTES_MAX / KIB);
    return check_content_rules(loader, root);
}

bool tenant_cost_check_services(struct loader *loader)
{
    size_t services = 0, credentials = 0;

    FOR_EACH (document, loader->bundle->documents)
        if (document->is_confined && document->path)
            loader->policy->tenant_width = width_under(document->tree.root, "services") +
                                           width_under(document->tree.root, "allow");
    FOR_EACH_DRAFT (draft, loader) {
        if (draft->is_operators)
            continue;
        credentials += draft->service->credentials.count;
        if (++services > TENANT_SERVICES_MAX || credentials > TENANT_CREDENTIALS_MAX)
            return source_location_error(draft->service->place, loader->error,
                                         "a tenant can have up to %d services and %d credentials",
                                         TENANT_SERVICES_MAX, TENANT_CREDENTIALS_MAX);
    }
    return true;
}
