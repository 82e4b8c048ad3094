#include "tty/keys.h"

#include "tty/control_codes.h"

enum {
    CONTROL_BRACKET = 0x1d,
    MODIFIER_CONTROL = 4,
    MODIFIER_LOCKS = 64 | 128,
    EVENT_RELEASE = 3,
    OTHER_KEYS = 27,
};

/* `MODIFIERS[:EVENT]`, where the first is one more than a set of bits. */
static bool is_control_press(struct slice field)
{
    struct slice modifiers;

    slice_split(&field, ':', &modifiers);
    return ((sequence_take_number(&modifiers, 1) - 1) & ~(unsigned)MODIFIER_LOCKS) ==
               MODIFIER_CONTROL &&
           sequence_take_number(&field, 1) != EVENT_RELEASE;
}

/* `CSI 93;5 u`, or `CSI 27;5;93 ~`. */
static bool is_escape_key(const struct sequence *sequence)
{
    struct slice rest = sequence->body, modifiers;
    unsigned first = sequence_take_number(&rest, 0);

    slice_split(&rest, ';', &modifiers);
    if (sequence->kind != SEQUENCE_CSI || !is_control_press(modifiers))
        return false;
    return sequence->final == 'u' ? first == ']'
                                  : sequence->final == '~' && first == OTHER_KEYS &&
                                        sequence_take_number(&rest, 0) == ']';
}

size_t keys_find_escape(struct slice input)
{
    struct sequence_reader reader = {0};

    for (size_t i = 0, start = 0; i < input.len; i++) {
        struct sequence sequence = sequence_read(&reader, (uint8_t)input.ptr[i]);

        if (input.ptr[i] == ESC)
            start = i;
        if (input.ptr[i] == CONTROL_BRACKET)
            return i;
        if (sequence.kind == SEQUENCE_CSI && is_escape_key(&sequence))
            return start;
    }
    return input.len;
}

char keys_take_lone(struct sequence_reader *reader, struct slice input)
{
    bool is_lone = input.len == 1 || (input.len == 2 && slice_find(S("\r\n"), input.ptr[1]) < 2);

    if (is_lone && (!sequence_is_unfinished(reader) || input.ptr[0] == ESC))
        return input.ptr[0];
    for (size_t i = 0; i < input.len; i++)
        (void)!sequence_read(reader, (uint8_t)input.ptr[i]).kind;
    return 0;
}
