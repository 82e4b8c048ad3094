/* Asking the person at the terminal, while no workload has it. Questions go to standard error, and
 * are made printable. What was typed before one is dropped: it was meant for something else, or is
 * the terminal's reply to something that a workload printed. */
#pragma once

#include "base/macros.h"

/* Whether all three standard descriptors are a terminal, and this process is in its foreground. */
bool can_ask_user(void);

/* Read a line. Returns the first letter of the one of `words`, which ends with NULL, that the
 * answer begins; 'n' for any other answer; and 'q' at the end of input. */
char ask_user(const char *question, const char *const *words);

/* Read one key, and return 'y', 'n' or 'q'. Enter is 'n', and Ctrl-C and Ctrl-D are 'q'. */
char ask_user_key(const char *question);
