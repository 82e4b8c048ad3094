/* What stands in for a browser inside. It only shows a link, since one that opened unasked would be
 * a way out for data. */
#pragma once

#include "sandbox/sandbox.h"

/* Add the program, as BROWSER and in the place of the system's xdg-open. */
void browser_add_to_plan(struct sandbox_plan *plan);
