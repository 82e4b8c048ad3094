/* A gateway's home files, for a command whose home is the user's own. None is written there: it
 * would outlast the command, and some turn off an agent's own sandbox. */
#pragma once

#include "tenant/tenant.h"

/* Put into this process's environment those that a tool also reads as variables, and list in
 * `left_out` the names of the others. git's are in neither: export_home.h has their variable. */
void home_variables_apply(const struct tenant *tenant, struct strings *left_out);
