/* Init's side of the terminal. The workload never holds the user's own: whatever it does to its
 * private one, it cannot type into the shell outside, or go on reading once it is suspended. */
#pragma once

#include "base/error.h"

enum {
    STANDARD_FD_COUNT = 3
};

/* Lead a new session. Put a new pseudo-terminal at those of descriptors 0 to 2 that are to be
 * one, and make it the controlling one. If none is, both ends are -1. */
MUST_USE bool terminal_make_private(const bool is_terminal[STANDARD_FD_COUNT], int *master,
                                    int *slave, struct error *error);
