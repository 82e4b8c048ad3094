#include "kubernetes/manifests.h"

#include "config/policy_text.h"
#include "json/reader.h"

#define INPUT_NAME "standard input"

/* Other groups, which have a dot in their names, have kinds of the same names. */
static bool is_workload(const struct tree *object, const char *kind)
{
    static const char *const kinds[] = {
        "Pod", "Deployment", "StatefulSet", "DaemonSet",
        "Job", "CronJob",    "ReplicaSet",  "ReplicationController",
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            return !strchr(tree_text(object, "apiVersion"), '.');
    return false;
}

static bool has_containers(const struct tree *spec)
{
    return tree_or_empty(tree_get(spec, "containers"))->kind == TREE_LIST;
}

/* NOLINTBEGIN(misc-no-recursion): MANIFEST_NESTING_MAX bounds it. */

/* Every built-in kind, and by convention every custom one, keeps its pods under such a key as
 * `template` or `podTemplate`. */
static bool inject_templates(struct tree *tree, struct injection *injection, struct error *error)
{
    struct slice key = tree_or_empty(tree->key)->text;

    if ((slice_equal(key, S("template")) || slice_ends(key, S("Template"))) &&
        has_containers(tree_get(tree, "spec")))
        return pod_inject(tree, injection, error);
    if (has_containers(tree))
        injection_note(injection, tree,
                       "these containers are in no pod template, and are left "
                       "as they are, with no keymoat");
    FOR_EACH (child, tree->children)
        if (!inject_templates(*child, injection, error))
            return false;
    return true;
}

/* The items of a PodList, say, need not state their kind. */
static bool inject_object(struct tree *object, struct slice implied_kind,
                          struct injection *injection, struct error *error)
{
    const char *stated = tree_text(object, "kind");
    AUTO_FREE char *kind = slice_dup(*stated ? slice_of(stated) : implied_kind);
    const struct tree *items = tree_get(object, "items");
    size_t before = injection->pods;

    if (!*kind)
        return source_location_error(object->place, error,
                                     "this is no Kubernetes manifest: it has no 'kind'");
    if (items && slice_ends(slice_of(kind), S("List"))) {
        FOR_EACH (item, items->children)
            if (!inject_object(*item, (struct slice){kind, strlen(kind) - strlen("List")},
                               injection, error))
                return false;
        return true;
    }
    if (strcmp(kind, "Pod") == 0 && has_containers(tree_get(object, "spec")))
        return pod_inject(object, injection, error);
    if (!inject_templates(object, injection, error))
        return false;
    return injection->pods > before || !is_workload(object, kind) ||
           source_location_error(object->place, error,
                                 "this %s has no list of 'containers' where Kubernetes expects "
                                 "one; if it is a patch, apply it first",
                                 kind);
}
/* NOLINTEND(misc-no-recursion) */

static bool is_marker(struct slice line)
{
    return slice_skip(&line, S("---")) && (!line.len || strchr(" \t\n", *line.ptr));
}

static struct slice take_line(struct slice *rest)
{
    return slice_take(rest, slice_find(*rest, '\n') + 1);
}

/* Up to the next line that starts with `---`, which is how kubectl divides a stream. */
static struct slice take_yaml(struct slice *rest)
{
    struct slice whole = *rest;

    do
        take_line(rest);
    while (rest->len && !is_marker(*rest));
    return slice_take(&whole, whole.len - rest->len);
}

/* One object with the white space after it; or nothing, if that is not what comes next. */
static struct slice take_json(struct slice *rest)
{
    struct json_checker checker = {.rest = *rest};
    bool is_taken = json_peek(&checker.rest) == '{' && json_checker_skip(&checker);

    json_skip_spaces(&checker.rest);

    size_t len = rest->len - checker.rest.len;
    UNUSED const char *fault = json_checker_finish(&checker, is_taken);

    return slice_take(rest, is_taken ? len : 0);
}

/* Objects one after another, as jq writes them. */
static bool is_json(struct slice text)
{
    while (take_json(&text).len)
        continue;
    return !text.len;
}

/* Its marker, and the comments that come before its content. */
static void copy_heading(struct buf *out, struct slice document)
{
    if (is_marker(document)) {
        buf_add(out, S("---\n"));
        slice_take(&document, strlen("---"));
        slice_skip(&document, S("\n"));
    }
    while (slice_starts(document, S("#")) || slice_starts(document, S("\n")))
        buf_add(out, take_line(&document));
}

bool manifests_inject(struct slice input, struct injection *injection, struct buf *out,
                      struct error *error)
{
    AUTO_BUF struct buf text = {0};
    struct source_location place = {INPUT_NAME, 1, 1};
    struct tree_size spent = {0};

    if (!policy_text_prepare(input, INPUT_NAME, &text, error))
        return false;

    bool as_json = is_json(buf_slice(&text));

    for (struct slice rest = buf_slice(&text); rest.len;) {
        struct slice document = as_json ? take_json(&rest) : take_yaml(&rest);
        AUTO_TREE struct tree *root = tree_read(document, place, &spent, error);
        size_t before = injection->pods;

        if (!root || (!tree_is_null(root) && !inject_object(root, S(""), injection, error)))
            return false;
        if (injection->pods == before) {
            buf_add(out, document);
        } else if (as_json) {
            tree_write_json(out, root);
        } else {
            copy_heading(out, document);
            tree_write_yaml(out, root);
        }
        for (size_t i = 0; i < document.len; i++)
            place.line += document.ptr[i] == '\n';
    }
    return true;
}
