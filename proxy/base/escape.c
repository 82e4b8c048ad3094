#include "base/escape.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/ascii.h"
#include "base/word.h"

int32_t utf8_take(struct slice *rest)
{
    static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)slice_take(rest, 1).ptr[0];

    if (lead < 0x80)
        return lead;
    if (lead < 0xc0 || lead > 0xf4)
        return -1;

    size_t more = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    int32_t character = lead & (0x3f >> more);

    for (size_t i = 0; i < more; i++) {
        if (i == rest->len || (rest->ptr[i] & 0xc0) != 0x80)
            return -1;
        character = character << 6 | (rest->ptr[i] & 0x3f);
    }
    if (character < smallest[more] || character > 0x10ffff || (character & ~0x7ff) == 0xd800)
        return -1;
    slice_take(rest, more);
    return character;
}

void utf8_add(struct buf *out, int32_t character)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    buf_add_byte(out, (char)(leads[more] | character >> 6 * more));
    while (more--)
        buf_add_byte(out, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

/* Neither a control, nor one of the characters that hide, break or reorder a line. */
static bool is_inert(int32_t c)
{
    return c >= 0x20 && !(c >= 0x7f && c <= 0x9f) && c != 0x61c && !(c >= 0x200b && c <= 0x200f) &&
           !(c >= 0x2028 && c <= 0x202e) && !(c >= 0x2060 && c <= 0x2069) && c != 0xfeff;
}

void escape_printable(struct buf *out, struct slice text)
{
    while (text.len) {
        struct slice bytes = text;
        bool inert = is_inert(utf8_take(&text));

        bytes.len -= text.len;
        if (inert)
            buf_add(out, bytes);
        else
            for (size_t i = 0; i < bytes.len; i++)
                buf_format(out, "\\x%02x", (unsigned char)bytes.ptr[i]);
    }
}

size_t escape_count_plain_json(struct slice text)
{
    size_t count = 0;

    for (; text.len - count >= sizeof(uint64_t); count += sizeof(uint64_t)) {
        uint64_t word = word_at(text.ptr + count);

        if (word_has_control(word) | word_has_non_ascii(word) | word_has(word, '"') |
            word_has(word, '\\'))
            break;
    }
    for (; count < text.len; count++) {
        unsigned char byte = (unsigned char)text.ptr[count];

        if (byte < 0x20 || byte > 0x7e || byte == '"' || byte == '\\')
            break;
    }
    return count;
}

void escape_json(struct buf *out, struct slice text)
{
    buf_add_byte(out, '"');
    for (;;) {
        buf_add(out, slice_take(&text, escape_count_plain_json(text)));
        if (text.len == 0)
            break;

        struct slice bytes = text;
        int32_t character = utf8_take(&text);

        if (character == '"' || character == '\\')
            buf_format(out, "\\%c", character);
        else if (is_inert(character))
            buf_add(out, slice_take(&bytes, bytes.len - text.len));
        else
            buf_format(out, "\\u%04x", character < 0 ? 0xfffdU : (unsigned)character);
    }
    buf_add_byte(out, '"');
}

void escape_shell_word(struct buf *out, struct slice text)
{
    bool plain = text.len > 0;

    for (size_t i = 0; i < text.len; i++)
        plain &= ascii_is_alnum(text.ptr[i]) || (text.ptr[i] && strchr("%+,-./:@_", text.ptr[i]));
    if (plain) {
        buf_add(out, text);
        return;
    }

    buf_add_byte(out, '\'');
    for (bool more = true; more;) {
        struct slice part;

        more = slice_split(&text, '\'', &part);
        buf_add(out, part);
        buf_add(out, more ? S("'\\''") : S("'"));
    }
}

struct shell_word shell_word_of(const char *path)
{
    AUTO_BUF struct buf quoted = {0};
    struct shell_word word;

    escape_shell_word(&quoted, slice_of(path));
    snprintf(word.text, sizeof(word.text), "%s", buf_string(&quoted));
    return word;
}

enum {
    WORD_MAX = 64
};

/* Edits between two words, where swapping neighbours is one edit and letter case is none. */
static size_t edit_distance(struct slice a, struct slice b)
{
    uint8_t edits[WORD_MAX + 1][WORD_MAX + 1];

    for (size_t i = 0; i <= a.len; i++) {
        for (size_t j = 0; j <= b.len; j++) {
            int best = (int)(i + j);

            if (i && j) {
                int differ = ascii_lower(a.ptr[i - 1]) != ascii_lower(b.ptr[j - 1]);

                best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = MIN(best, edits[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] && a.ptr[i - 2] == b.ptr[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a.len][b.len];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    struct slice other = slice_of(candidate);

    if (nearest->word.len > WORD_MAX || other.len > WORD_MAX)
        return;

    size_t distance = edit_distance(nearest->word, other);
    bool close = distance <= (MAX(nearest->word.len, other.len) + 2) / 3;

    if (close && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
