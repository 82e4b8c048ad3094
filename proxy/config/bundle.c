#include "config/bundle.h"

#include "base/bounds.h"

static bool is_for_worker(const struct node *key)
{
    return http_list_contains(S("allow,name,secrets,services,session,upstream"),
                              slice_of(key->text));
}

/* NOLINTBEGIN(misc-no-recursion): rules that compile nest no deeper than POLICY_NESTING_MAX. */

/* An alias is written out. The limits on a policy's size have counted it so. */
static void pack_node(struct buf *out, const struct node *node, bool is_root)
{
    size_t count = 0;

    pack_number(out, node->kind);
    pack_number(out, node->place.line);
    pack_number(out, node->place.column);
    pack_string(out, node->text);
    FOR_EACH (child, node->children)
        count += !is_root || is_for_worker(*child);
    pack_number(out, count);
    FOR_EACH (child, node->children) {
        if (is_root && !is_for_worker(*child))
            continue;
        pack_node(out, *child, false);
        if (node->kind == NODE_MAP)
            pack_node(out, (*child)->value, false);
    }
}

static struct node *unpack_node(struct unpacker *in, struct bundle_document *document,
                                unsigned depth)
{
    struct node *node = NEW(struct node);
    uint64_t kind = unpack_number(in);

    VEC_PUSH(document->tree.nodes, node);
    node->kind = unpack_expect(in, kind <= NODE_MAP) ? (enum node_kind)kind : NODE_NULL;
    node->place.file = document->label;
    node->place.line = (unsigned)unpack_number(in);
    node->place.column = (unsigned)unpack_number(in);
    node->text = unpack_string(in, node->kind != NODE_TEXT);

    bool may_have_children = node->kind >= NODE_LIST && depth <= POLICY_NESTING_MAX;

    for (size_t left = unpack_count(in); left && unpack_expect(in, may_have_children); left--) {
        struct node *child = unpack_node(in, document, depth + 1);

        VEC_PUSH(node->children, child);
        if (node->kind == NODE_MAP && unpack_expect(in, child->kind == NODE_TEXT))
            child->value = unpack_node(in, document, depth + 1);
    }
    return node;
}

/* NOLINTEND(misc-no-recursion) */

void bundle_document_borrow(struct bundle_document *document, const struct preset *preset)
{
    const struct parsed_preset *parsed = preset_parse(preset);

    document->preset = preset;
    document->label = parsed->label;
    document->tree = (struct document){.root = parsed->tree.root};
}

static void pack_document(struct buf *out, const struct bundle_document *document)
{
    pack_number(out, document->is_included);
    pack_number(out, document->is_implicit);
    pack_number(out, document->is_confined);
    pack_string(out, document->preset ? document->preset->name : NULL);
    if (document->preset)
        return;
    pack_string(out, document->label);
    pack_string(out, document->path);
    pack_string(out, document->folder);
    pack_node(out, document->tree.root, true);
}

/* The tree gets a root of its own, and goes on borrowing the rest. */
static void keep_keys_for_worker(struct document *tree)
{
    struct node *root = NEW(struct node);

    *root = (struct node){.kind = NODE_MAP, .place = tree->root->place};
    FOR_EACH (key, tree->root->children)
        if (is_for_worker(*key))
            VEC_PUSH(root->children, *key);
    VEC_PUSH(tree->nodes, root);
    tree->root = root;
}

static struct bundle_document unpack_document(struct unpacker *in, struct strings *labels)
{
    struct bundle_document document = {0};

    document.is_included = unpack_number(in);
    document.is_implicit = unpack_number(in);
    document.is_confined = unpack_number(in);

    AUTO_FREE char *name = unpack_string(in, true);

    if (name && unpack_expect(in, preset_find(name) != NULL)) {
        bundle_document_borrow(&document, preset_find(name));
        keep_keys_for_worker(&document.tree);
        return document;
    }

    char *label = unpack_string(in, false);

    VEC_PUSH(*labels, label);
    document.label = label;
    document.path = unpack_string(in, true);
    document.folder = unpack_string(in, true);
    document.tree.root = unpack_node(in, &document, 0);
    return document;
}

void bundle_pack(struct buf *out, const struct bundle *bundle)
{
    pack_number(out, bundle->documents.count);
    FOR_EACH (document, bundle->documents)
        pack_document(out, document);
    pack_number(out, bundle->registries.count);
    FOR_EACH (registry, bundle->registries) {
        pack_string(out, registry->service);
        pack_number(out, registry->is_chosen);
        pack_string(out, registry->variable);
        pack_string(out, registry->placeholder);
        pack_string(out, registry->setting ? registry->setting : "");
    }
    pack_strings(out, &bundle->secrets);
    pack_strings(out, &bundle->allows);
    pack_strings(out, &bundle->repositories);
    pack_strings(out, &bundle->pushes);
    pack_strings(out, &bundle->ssh_tunnels);
    pack_strings(out, &bundle->session_keys);
    pack_number(out, bundle->learns);
    pack_number(out, bundle->asks);
    pack_number(out, bundle->is_live);
    pack_string(out, bundle->home);
    pack_string(out, bundle->real_home);
    pack_string(out, bundle->real_cwd);
    pack_number(out, bundle->has_tenant);
    pack_string(out, bundle->secrets_folder);
    pack_string(out, bundle->real_secrets_folder);
}

void bundle_unpack(struct unpacker *in, struct bundle *bundle)
{
    for (size_t left = unpack_count(in); left; left--)
        VEC_PUSH(bundle->documents, unpack_document(in, &bundle->labels));
    for (size_t left = unpack_count(in); left; left--) {
        struct bundle_registry registry = {.service = unpack_string(in, false)};

        registry.is_chosen = unpack_number(in);
        registry.variable = unpack_string(in, true);
        registry.placeholder = unpack_string(in, true);
        registry.setting = unpack_string(in, false);
        VEC_PUSH(bundle->registries, registry);
    }
    unpack_strings(in, &bundle->secrets);
    unpack_strings(in, &bundle->allows);
    unpack_strings(in, &bundle->repositories);
    unpack_strings(in, &bundle->pushes);
    unpack_strings(in, &bundle->ssh_tunnels);
    unpack_strings(in, &bundle->session_keys);
    bundle->learns = unpack_number(in);
    bundle->asks = unpack_number(in);
    bundle->is_live = unpack_number(in);
    bundle->home = unpack_string(in, true);
    bundle->real_home = unpack_string(in, true);
    bundle->real_cwd = unpack_string(in, true);
    bundle->has_tenant = unpack_number(in);
    bundle->secrets_folder = unpack_string(in, true);
    bundle->real_secrets_folder = unpack_string(in, true);
}

void bundle_free(struct bundle *bundle)
{
    FOR_EACH (document, bundle->documents) {
        free(document->path);
        free(document->folder);
        document_free(&document->tree);
    }
    free(bundle->documents.items);
    FOR_EACH (registry, bundle->registries) {
        if (registry->token)
            explicit_bzero(registry->token, strlen(registry->token));
        free(registry->token);
        free(registry->service);
        free(registry->variable);
        free(registry->placeholder);
        free(registry->setting);
    }
    free(bundle->registries.items);
    strings_free(&bundle->labels);
    strings_free(&bundle->secrets);
    strings_free(&bundle->allows);
    strings_free(&bundle->repositories);
    strings_free(&bundle->pushes);
    strings_free(&bundle->ssh_tunnels);
    strings_free(&bundle->session_keys);
    free(bundle->home);
    free(bundle->real_home);
    free(bundle->real_cwd);
    free(bundle->secrets_folder);
    free(bundle->real_secrets_folder);
}
