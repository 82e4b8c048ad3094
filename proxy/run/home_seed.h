/* A gateway's home files, in a home that is the user's own and no sandbox's. */
#pragma once

#include "tenant/tenant.h"

/* Write those that are absent, and renew those that are still as keymoat wrote them. Any other is
 * left alone, and the user is told where in `exported` (export_home.h) the policy's text is. */
void home_seed(const struct tenant *tenant, const char *exported);

/* Whether the variable moves a folder of such files out of the home. */
bool home_seed_follows(const char *variable);
