#include "base/encode.h"

#include "base/ascii.h"

static const struct slice base64_digits =
    S_INIT("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
static const struct slice base64url_digits =
    S_INIT("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");

void encode_hex(struct buf *out, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *at = buf_reserve(out, 2 * bytes.len);

    for (size_t i = 0; i < bytes.len; i++) {
        *at++ = digits[(unsigned char)bytes.ptr[i] >> 4];
        *at++ = digits[bytes.ptr[i] & 0xf];
    }
    buf_commit(out, 2 * bytes.len);
}

static void encode_unpadded(struct buf *out, struct slice bytes, struct slice digits)
{
    size_t count = (4 * bytes.len + 2) / 3;
    char *at = buf_reserve(out, count);

    while (bytes.len) {
        struct slice group = slice_take(&bytes, 3);
        uint32_t bits = 0;

        for (size_t i = 0; i < group.len; i++)
            bits |= (uint32_t)(unsigned char)group.ptr[i] << (16 - 8 * i);
        for (size_t i = 0; i <= group.len; i++)
            *at++ = digits.ptr[bits >> (18 - 6 * i) & 0x3f];
    }
    buf_commit(out, count);
}

void encode_base64(struct buf *out, struct slice bytes)
{
    encode_unpadded(out, bytes, base64_digits);
    buf_add(out, (struct slice){"==", (3 - bytes.len % 3) % 3});
}

void encode_base64url(struct buf *out, struct slice bytes)
{
    encode_unpadded(out, bytes, base64url_digits);
}

static bool decode_digits(struct buf *out, struct slice text, struct slice digits)
{
    uint32_t bits = 0;
    unsigned held = 0;

    if (text.len % 4 == 0)
        text.len -= slice_ends(text, S("==")) ? 2 : slice_ends(text, S("="));
    for (size_t i = 0; i < text.len; i++) {
        size_t value = slice_find(digits, text.ptr[i]);

        if (value == digits.len)
            return false;
        bits = bits << 6 | (uint32_t)value;
        held += 6;
        if (held >= 8) {
            held -= 8;
            buf_add_byte(out, (char)(bits >> held));
            bits &= (1U << held) - 1;
        }
    }
    return held < 6 && bits == 0;
}

bool decode_base64(struct buf *out, struct slice text)
{
    return decode_digits(out, text, base64_digits);
}

bool decode_base64url(struct buf *out, struct slice text)
{
    return decode_digits(out, text, base64url_digits);
}

void encode_percent(struct buf *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        char c = bytes.ptr[i];

        if (ascii_is_alnum(c) || c == '-' || c == '.' || c == '_' || c == '~')
            buf_add_byte(out, c);
        else
            buf_format(out, "%%%02X", (unsigned char)c);
    }
}

bool decode_percent(struct buf *out, struct slice text)
{
    struct slice plain;

    while (slice_split(&text, '%', &plain)) {
        struct slice digits = slice_take(&text, 2);
        int high = digits.len == 2 ? ascii_hex_value(digits.ptr[0]) : -1;
        int low = digits.len == 2 ? ascii_hex_value(digits.ptr[1]) : -1;

        if (high < 0 || low < 0)
            return false;
        buf_add(out, plain);
        buf_add_byte(out, (char)(high << 4 | low));
    }
    buf_add(out, plain);
    return true;
}
