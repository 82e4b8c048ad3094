/* The agents that have a command of their own, such as `keymoat claude`. */
#pragma once

#include "cli/command.h"

/* The command of the first agent that is installed; or NULL. */
const struct command *agents_first_installed(void);
