#include "policy/wildcard.h"

#include "base/ascii.h"
#include "base/bounds.h"
#include "policy/session_reference.h"

bool wildcards_add(struct wildcards *list, const char *text, struct error *error)
{
    size_t at = list->count;

    if (strlen(text) > CONTENT_NAME_MAX)
        return error_set(error, "a pattern may be at most %zu bytes long", CONTENT_NAME_MAX);

    struct wildcard added = {
        .text = mem_strdup(text),
        .strict = glob_of_text(slice_of(text), false),
        .loose = glob_of_text(slice_of(text), true),
    };

    added.strict.has_references = added.loose.has_references =
        session_is_referred_to(slice_of(text));
    VEC_PUSH(*list, added);
    for (; at && strcmp(list->items[at - 1].text, text) > 0; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = added;
    return true;
}

void wildcards_free(struct wildcards *list)
{
    FOR_EACH (wildcard, *list) {
        free(wildcard->text);
        glob_free(&wildcard->strict);
        glob_free(&wildcard->loose);
    }
    free(list->items);
    *list = (struct wildcards){0};
}

static bool skip_either(struct slice *rest, struct slice plain, struct slice encoded)
{
    return slice_skip(rest, plain) ||
           (slice_starts_nocase(*rest, encoded) && slice_take(rest, encoded.len).len);
}

/* Whether `text`, read as a path or as a URL, could lead out of its folder (path traversal). */
static bool may_traverse(struct slice text)
{
    size_t dots = 0;
    bool has_other = false; /* this segment has a byte that is not a dot */

    while (text.len) {
        if (skip_either(&text, S("/"), S("%2f")) || skip_either(&text, S("\\"), S("%5c")) ||
            slice_skip(&text, S(";")) || slice_skip(&text, S("?")) || slice_skip(&text, S("#"))) {
            if (dots == 2 && !has_other)
                return true;
            dots = 0;
            has_other = false;
        } else if (skip_either(&text, S("."), S("%2e"))) {
            dots++;
        } else if (ascii_is_control(slice_take(&text, 1).ptr[0])) {
            return true;
        } else {
            has_other = true;
        }
    }
    return dots == 2 && !has_other;
}

static bool allows(const struct wildcard *wildcard, struct slice text,
                   const struct session_values *session)
{
    bool has_star = strchr(wildcard->text, '*'), has_references = wildcard->strict.has_references;

    if (!has_star && !has_references)
        return slice_equal(slice_of(wildcard->text), text);
    return glob_matches_for(&wildcard->strict, text, session, false) &&
           !(has_star && (has_references || strchr(wildcard->text, '/')) && may_traverse(text));
}

bool wildcards_allow_for(const struct wildcards *list, struct slice text,
                         const struct session_values *session)
{
    FOR_EACH (wildcard, *list)
        if (allows(wildcard, text, session))
            return true;
    return false;
}

bool wildcards_allow(const struct wildcards *list, struct slice text)
{
    return wildcards_allow_for(list, text, NULL);
}

const char *wildcards_deny(const struct wildcards *list, struct slice text,
                           const struct session_values *session)
{
    if (list->count == 0)
        return NULL;

    AUTO_FREE char *lower = mem_alloc(text.len + 1);

    for (size_t i = 0; i < text.len; i++)
        lower[i] = ascii_lower(text.ptr[i]);
    FOR_EACH (wildcard, *list)
        if (glob_matches_for(&wildcard->loose, slice_trim((struct slice){lower, text.len}), session,
                             true))
            return wildcard->text;
    return NULL;
}

void wildcards_add_text(struct buf *out, const struct wildcards *list)
{
    if (list->count == 0)
        buf_add(out, S("none"));
    FOR_EACH (wildcard, *list)
        buf_format(out, "%s%s", wildcard == list->items ? "" : ", ", wildcard->text);
}
