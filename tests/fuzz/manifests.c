/* Kubernetes manifests, as `keymoat inject` reads them. What is written reads back the same, and a
 * second injection changes nothing.
 *
 * Seeds: tests/e2e/test_inject deploy/kubernetes/sidecar/agent.yaml docs/kubernetes.md
 * Words: proxy/kubernetes/pod_review.c proxy/kubernetes/manifests.c proxy/kubernetes/pod_inject.c
 */
#include "kubernetes/manifests.h"
#include "config/policy_text.h"
#include "tests/fuzz/fuzz.h"

/* NOLINTNEXTLINE(misc-no-recursion): MANIFEST_NESTING_MAX bounds it. */
static void check_same(const struct tree *a, const struct tree *b)
{
    CHECK(a->kind == b->kind && a->children.count == b->children.count && !a->key == !b->key);
    CHECK(slice_equal(a->text, b->text) && slice_equal(slice_of(a->tag), slice_of(b->tag)));
    CHECK(tree_is_plain(a) || !tree_is_plain(b)); /* or a string could become a number */
    CHECK(tree_is_on(a) == tree_is_on(b) && tree_is_null(a) == tree_is_null(b));
    if (a->key)
        check_same(a->key, b->key);
    for (size_t i = 0; i < a->children.count; i++)
        check_same(a->children.items[i], b->children.items[i]);
}

static void try_writing(struct slice input)
{
    const struct source_location start = {"fuzz", 1, 1};
    AUTO_BUF struct buf text = {0}, written = {0};
    struct error error;
    AUTO_TREE struct tree *first =
        policy_text_prepare(input, start.file, &text, &error)
            ? tree_read(buf_slice(&text), start, &(struct tree_size){0}, &error)
            : NULL;

    if (!first || first->kind != TREE_MAP)
        return;
    tree_write_yaml(&written, first);

    AUTO_TREE struct tree *second =
        tree_read(buf_slice(&written), start, &(struct tree_size){0}, &error);

    CHECK(second);
    check_same(first, second);
}

static bool inject(struct slice input, bool serves, struct buf *out, struct error *error)
{
    CLEANUP(injection_free)
    struct injection injection = {.sidecar = {.serves = serves, .image = "keymoat"}};

    strings_add(&injection.variables, "API_TOKEN=$(placeholder)");
    strings_add(&injection.variables, "JAVA_TOOL_OPTIONS=-Dx=y");
    VEC_PUSH(injection.choices, (struct choice){.is_needed = true});
    strings_add(&injection.choices.items->variables, "GH_TOKEN=placeholder");
    strings_add(&injection.choices.items->variables, "ANTHROPIC_API_KEY=placeholder");
    return manifests_inject(input, &injection, out, error);
}

FUZZ(input)
{
    AUTO_BUF struct buf once = {0}, twice = {0};
    bool serves = input.len % 2;
    struct error error;

    try_writing(input);
    if (!inject(input, serves, &once, &error))
        return;
    if (inject(buf_slice(&once), serves, &twice, &error))
        CHECK(same(&once, &twice));
    else
        CHECK(strstr(error.text, "limit"));
}
