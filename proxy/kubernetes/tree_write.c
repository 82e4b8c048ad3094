/* From a tree to YAML or JSON. */
#include <yaml.h>

#include "kubernetes/tree.h"
#include "json/reader.h"
#include "json/writer.h"

static int add_output(void *out, unsigned char *bytes, size_t count)
{
    buf_add(out, (struct slice){(const char *)bytes, count});
    return 1;
}

/* A tree's events are always in order, and its text valid, so only memory can fail. */
static void emit(yaml_emitter_t *emitter, yaml_event_t *event, bool is_made)
{
    if (!is_made || !yaml_emitter_emit(emitter, event))
        mem_fail();
}

static void emit_scalar(yaml_emitter_t *emitter, const struct tree *tree)
{
    yaml_scalar_style_t style = (yaml_scalar_style_t)tree->style;
    yaml_event_t event;

    if (style == YAML_FOLDED_SCALAR_STYLE) /* its lines are joined already */
        style = YAML_LITERAL_SCALAR_STYLE;
    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, (const yaml_char_t *)tree->tag,
                                      (const yaml_char_t *)tree->text.ptr, (int)tree->text.len,
                                      !tree->tag, !tree->tag, style));
}

/* NOLINTBEGIN(misc-no-recursion): MANIFEST_NESTING_MAX bounds it. */
static void emit_tree(yaml_emitter_t *emitter, const struct tree *tree)
{
    const yaml_char_t *tag = (const yaml_char_t *)tree->tag;
    bool is_list = tree->kind == TREE_LIST;
    yaml_event_t event;

    if (tree->key)
        emit_scalar(emitter, tree->key);
    if (tree->kind == TREE_SCALAR) {
        emit_scalar(emitter, tree);
        return;
    }
    emit(emitter, &event,
         is_list ? yaml_sequence_start_event_initialize(&event, NULL, tag, !tag,
                                                        (yaml_sequence_style_t)tree->style)
                 : yaml_mapping_start_event_initialize(&event, NULL, tag, !tag,
                                                       (yaml_mapping_style_t)tree->style));
    FOR_EACH (child, tree->children)
        emit_tree(emitter, *child);
    emit(emitter, &event,
         is_list ? yaml_sequence_end_event_initialize(&event)
                 : yaml_mapping_end_event_initialize(&event));
}

/* Of JSON's values, only a string has quotes. A plain string is one that we added. */
static void write_json(struct json_writer *json, const struct tree *tree)
{
    if (tree->key)
        json_write_name(json, tree->key->text);
    if (tree->kind == TREE_SCALAR) {
        if (tree_is_plain(tree) && !json_check(tree->text))
            json_write_raw(json, NULL, tree->text);
        else
            json_write_text(json, NULL, tree->text);
        return;
    }
    (tree->kind == TREE_LIST ? json_begin_array : json_begin_object)(json, NULL);
    FOR_EACH (child, tree->children)
        write_json(json, *child);
    (tree->kind == TREE_LIST ? json_end_array : json_end_object)(json);
}
/* NOLINTEND(misc-no-recursion) */

void tree_write_yaml(struct buf *out, const struct tree *tree)
{
    CLEANUP(yaml_emitter_delete) yaml_emitter_t emitter;
    yaml_event_t event;

    if (!yaml_emitter_initialize(&emitter))
        mem_fail();
    yaml_emitter_set_output(&emitter, add_output, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1));
    emit_tree(&emitter, tree);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, 1)); /* which flushes */
}

void tree_write_json(struct buf *out, const struct tree *tree)
{
    struct json_writer json = {.out = out};

    write_json(&json, tree);
    json_end_line(&json);
}
