/* The workload's output, and the terminal's input. Cuts change nothing, no terminal is led to its
 * clipboard, and whatever has changed can be undone and redone.
 *
 * Seeds: tests/unit/tty/
 * Words: proxy/tty/clipboard proxy/tty/keys proxy/tty/output_filter proxy/tty/terminal */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/terminals.h"
#include "tty/clipboard.h"
#include "tty/keys.h"

/* However a terminal's reply is cut, no part of it is taken for an answer. */
static void check_keys(struct slice input)
{
    struct sequence_reader reader = {0};

    CHECK(keys_find_escape(input) <= slice_find(input, '\035'));
    CHECK(!keys_take_lone(&reader, S("\033[")));
    for (size_t i = 0; i < input.len && input.ptr[i] >= '0' && input.ptr[i] <= ';'; i++)
        CHECK(!keys_take_lone(&reader, (struct slice){input.ptr + i, 1}));
    while (input.len)
        keys_take_lone(&reader, take_piece(&input, CUT_UNEVENLY));
}

FUZZ(input)
{
    struct clipboard_answer whole = {0}, split = {0};
    AUTO_BUF struct buf typed = {0}, typed_in_pieces = {0};

    for (int choice = 0; choice < 4; choice++)
        CHECK(filter_holds_for(input, choice & 1, choice & 2));
    CHECK(undoing_holds_for(input));
    check_keys(input);

    clipboard_empty_answers(&whole, input, &typed);
    while (input.len)
        clipboard_empty_answers(&split, take_piece(&input, CUT_UNEVENLY), &typed_in_pieces);
    CHECK(same(&typed, &typed_in_pieces));
    CHECK(!slice_contains(buf_slice(&typed), S("\033]52;c;A")));
}
