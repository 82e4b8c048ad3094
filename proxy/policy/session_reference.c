#include "policy/session_reference.h"

#include "base/mem.h"

static const struct slice start = S_INIT(SESSION_REFERENCE_START);

bool session_is_referred_to(struct slice text)
{
    return slice_contains(text, start);
}

bool session_take_reference(struct slice *rest, struct slice *before, struct slice *key)
{
    const char *found = rest->len ? memmem(rest->ptr, rest->len, start.ptr, start.len) : NULL;
    struct slice after = *rest;

    if (!found)
        return false;
    *before = slice_take(&after, (size_t)(found - rest->ptr));
    slice_take(&after, start.len);
    if (!slice_split(&after, '}', key) || !session_is_key(*key))
        return false;
    *rest = after;
    return true;
}

bool session_fill_in(struct buf *out, struct slice text, const struct session_values *session,
                     void (*add_value)(struct buf *out, struct slice value))
{
    for (struct slice before, key; session_take_reference(&text, &before, &key);) {
        struct slice value = session_values_get(session, key);

        if (!value.len)
            return false;
        buf_add(out, before);
        (add_value ? add_value : buf_add)(out, value);
    }
    buf_add(out, text);
    return true;
}

struct slice session_take_folder(struct slice *path)
{
    struct slice rest = *path, fixed, key;

    if (!session_take_reference(&rest, &fixed, &key))
        fixed = *path;
    while (fixed.len && fixed.ptr[fixed.len - 1] != '/')
        fixed.len--;
    return slice_take(path, fixed.len);
}

char *session_describe(const char *text, const struct session_values *session)
{
    AUTO_BUF struct buf filled = {0};

    return session_fill_in(&filled, slice_of(text), session, NULL) ? slice_dup(buf_slice(&filled))
                                                                   : mem_strdup(text);
}
