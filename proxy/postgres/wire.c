#include "postgres/wire.h"

#include "base/bounds.h"

enum {
    NUMBER_SIZE = 4
};

bool postgres_take_number(struct slice *rest, uint32_t *number)
{
    if (rest->len < NUMBER_SIZE)
        return false;
    *number = (uint32_t)slice_big_endian(slice_take(rest, NUMBER_SIZE));
    return true;
}

bool postgres_take_string(struct slice *rest, struct slice *text)
{
    return slice_split(rest, '\0', text);
}

enum postgres_reading postgres_read_untyped(struct slice *in, struct slice *body)
{
    struct slice rest = *in;
    uint32_t length;

    if (!postgres_take_number(&rest, &length))
        return POSTGRES_INCOMPLETE;
    if (length < NUMBER_SIZE || length > POSTGRES_MESSAGE_MAX)
        return POSTGRES_MALFORMED;
    if (rest.len < length - NUMBER_SIZE)
        return POSTGRES_INCOMPLETE;
    *body = slice_take(&rest, length - NUMBER_SIZE);
    *in = rest;
    return POSTGRES_WHOLE;
}

enum postgres_reading postgres_read(struct slice *in, struct postgres_message *message)
{
    struct slice rest = *in, type = slice_take(&rest, 1);
    enum postgres_reading reading = postgres_read_untyped(&rest, &message->body);

    if (reading == POSTGRES_WHOLE) {
        message->type = type.ptr[0];
        *in = rest;
    }
    return reading;
}

struct slice postgres_error_field(struct slice body, char field)
{
    for (struct slice text; postgres_take_string(&body, &text) && text.len;)
        if (slice_skip(&text, (struct slice){&field, 1}))
            return text;
    return S("");
}

void postgres_add_number(struct buf *out, uint32_t number)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        buf_add_byte(out, (char)(number >> shift));
}

void postgres_add_string(struct buf *out, struct slice text)
{
    buf_add(out, text);
    buf_add_byte(out, '\0');
}

static void add_header(struct buf *out, enum postgres_type type, size_t body_len)
{
    if (type != POSTGRES_UNTYPED)
        buf_add_byte(out, (char)type);
    postgres_add_number(out, (uint32_t)(NUMBER_SIZE + body_len));
}

void postgres_write(struct buf *out, enum postgres_type type, struct slice body)
{
    add_header(out, type, body.len);
    buf_add(out, body);
}

void postgres_write_numbered(struct buf *out, enum postgres_type type, uint32_t number,
                             struct slice rest)
{
    add_header(out, type, NUMBER_SIZE + rest.len);
    postgres_add_number(out, number);
    buf_add(out, rest);
}

void postgres_write_error(struct buf *out, struct slice sqlstate, struct slice words)
{
    AUTO_BUF struct buf body = {0};

    postgres_add_string(&body, S("SFATAL"));
    postgres_add_string(&body, S("VFATAL"));
    buf_add_byte(&body, 'C');
    postgres_add_string(&body, sqlstate);
    buf_add_byte(&body, 'M');
    postgres_add_string(&body, words);
    buf_add_byte(&body, '\0');
    postgres_write(out, POSTGRES_ERROR, buf_slice(&body));
}
