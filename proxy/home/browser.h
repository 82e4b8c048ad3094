/* What stands in for a browser inside. It only shows a link, since one that opened unasked would be
 * a way out for data. */
#pragma once

#include "sandbox/sandbox.h"

/* Add the program, as BROWSER and in the place of the system's xdg-open. With `names_port`, it
 * also says how to publish the port that a link leads back to. */
void browser_add_to_plan(struct sandbox_plan *plan, bool names_port);
