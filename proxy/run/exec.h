/* `keymoat exec`, as seen from outside: standing in for a command that runs in a live run's
 * sandbox, towards the caller's terminal and whoever sends it signals. */
#pragma once

#include "sandbox/sandbox.h"

/* `joined` is from sandbox_join(). Returns the status for keymoat to exit with, having said
 * whatever went wrong. */
int exec_attend(struct sandbox *joined, bool may_write_clipboard);
