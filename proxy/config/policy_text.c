#include "config/policy_text.h"

#include <sys/param.h>

#include "base/ascii.h"
#include "base/escape.h"
#include "redact/utf16.h"

enum {
    BYTE_ORDER_MARK = 0xfeff,
    UTF32_UNIT = 4, /* bytes */
};

/* libyaml ends a line, and so a comment, at U+0085, U+2028 and U+2029, where an editor shows no
 * break. Refusing them keeps a rule from hiding in what looks like a comment. */
static bool is_text(int32_t c)
{
    if (c < 0xa0)
        return c == '\t' || c == '\n' || (c >= 0x20 && c < 0x7f);
    return c != 0x2028 && c != 0x2029 && c != 0xfffe && c != 0xffff;
}

/* Check and copy UTF-8, and move `place` to its end. */
static bool copy_text(struct slice text, struct source_location *place, struct buf *out,
                      struct error *error)
{
    while (text.len) {
        /* libyaml takes quadratic time over these directives, before it yields any event. */
        if (place->column == 1 && slice_starts(text, S("%TAG")))
            return source_location_error(*place, error, "YAML tags are not supported");

        int32_t character = utf8_take(&text);

        if (character == BYTE_ORDER_MARK && place->column == 1)
            continue;
        if (character == '\r') {
            slice_skip(&text, S("\n"));
            character = '\n';
        }
        if (character < 0)
            return source_location_error(*place, error,
                                         "this is not valid UTF-8; save the file as UTF-8");
        if (!is_text(character))
            return source_location_error(
                *place, error, "this is YAML, and cannot hold the control character U+%04X",
                (unsigned)character);
        utf8_add(out, character);
        place->line += character == '\n';
        place->column = character == '\n' ? 1 : place->column + 1;
    }
    return true;
}

/* Take a \uXXXX whose value is one of the 1024 from `base` on, and return which; or else -1. */
static int32_t take_surrogate(struct slice *rest, int32_t base)
{
    int32_t unit = 0;

    if (!slice_skip(rest, S("\\u")) || rest->len < 4)
        return -1;
    for (int i = 0; i < 4; i++) {
        int digit = ascii_hex_value(slice_take(rest, 1).ptr[0]);

        if (digit < 0)
            return -1;
        unit = unit << 4 | digit;
    }
    return (unit & ~0x3ff) == base ? unit - base : -1;
}

/* JSON escapes a character beyond U+FFFF as two surrogates, which libyaml refuses. If `text` is a
 * JSON object, replace each such pair with its character. */
static void join_surrogates(struct buf *text)
{
    struct slice rest = buf_slice(text);
    struct buf joined = {0};

    if (!slice_starts(rest, S("{")))
        return;
    while (rest.len) {
        buf_add(&joined, slice_take(&rest, slice_find(rest, '\\')));

        struct slice after = rest;
        int32_t high = take_surrogate(&after, 0xd800), low = take_surrogate(&after, 0xdc00);

        if (high >= 0 && low >= 0) {
            utf8_add(&joined, 0x10000 + (high << 10 | low));
            rest = after;
        } else {
            buf_add(&joined, slice_take(&rest, 2));
        }
    }
    buf_free(text);
    *text = joined;
}

bool policy_text_prepare(struct slice bytes, const char *file, struct buf *out, struct error *error)
{
    AUTO_BUF struct buf decoded = {0};
    struct source_location place = {file, 1, 1};
    bool is_utf16 = utf16_decode(&decoded, bytes);
    bool is_broken_utf16 = !is_utf16 && buf_len(&decoded); /* and `decoded` ends at the fault */

    if (!is_utf16 && !is_broken_utf16 && slice_find(bytes, '\0') < MIN(bytes.len, UTF32_UNIT))
        return source_location_error(place, error,
                                     "this looks like UTF-32, or UTF-16 with no byte order mark; "
                                     "save the file as UTF-8");
    if (!copy_text(is_utf16 || is_broken_utf16 ? buf_slice(&decoded) : bytes, &place, out, error))
        return false;
    if (is_broken_utf16)
        return source_location_error(place, error,
                                     "this is not valid UTF-16; save the file as UTF-8");
    join_surrogates(out);
    return true;
}
