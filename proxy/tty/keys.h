/* Telling a person's key presses from the rest of what a terminal sends. Pure. */
#pragma once

#include "tty/sequence.h"

/* The key that opens keymoat's prompt, as messages name it. */
#define ESCAPE_KEY_NAME "Ctrl-]"

/* How many bytes come before the first press of that key; all of them if there is none. It is known
 * as a control character, in kitty's keyboard protocol, and under xterm's modifyOtherKeys. */
size_t keys_find_escape(struct slice input);

/* The key that one read from a terminal holds, or 0 if it holds anything more than a key and the
 * end of a line. A program can make a terminal send replies, with digits and letters of its own
 * choosing, but only within control sequences; `reader` follows those from read to read. */
char keys_take_lone(struct sequence_reader *reader, struct slice input);
