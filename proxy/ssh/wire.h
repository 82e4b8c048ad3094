/* SSH's numbers and strings: RFC 4251 section 5. Pure. */
#pragma once

#include "base/buf.h"

MUST_USE static inline bool ssh_take_number(struct slice *rest, uint32_t *number)
{
    struct slice bytes = slice_take(rest, sizeof(*number));

    *number = (uint32_t)slice_big_endian(bytes);
    return bytes.len == sizeof(*number);
}

MUST_USE static inline bool ssh_take_string(struct slice *rest, struct slice *string)
{
    uint32_t len;
    bool has_len = ssh_take_number(rest, &len);

    *string = slice_take(rest, len);
    return has_len && string->len == len;
}

/* `list` is strings, one after another. */
static inline bool ssh_list_contains(struct slice list, struct slice wanted)
{
    for (struct slice string; ssh_take_string(&list, &string);)
        if (slice_equal(string, wanted))
            return true;
    return false;
}

static inline void ssh_add_number(struct buf *out, uint32_t number)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        buf_add_byte(out, (char)(number >> shift));
}

static inline void ssh_add_string(struct buf *out, struct slice string)
{
    ssh_add_number(out, (uint32_t)string.len);
    buf_add(out, string);
}
