/* The user's defaults and the project's policy are *implicit*: they are loaded without being named,
 * along with all that they include. They serve every agent, and a project's serves every member of
 * a team. So what one says of an agent, a tool or a token that is not there is passed over, where a
 * policy that was named would stop the start. None of that allows anything more. */
#pragma once

#include "config/loader.h"

/* Whether the current document has included another agent's preset than the command line's. */
bool implicit_is_other_agent(const struct loader *loader, const struct preset *preset);

/* Whether to pass over what the current document adds, at `place`, to the service `name`, because
 * that is of a preset which is not loaded. A review must see all that could ever apply, and is
 * given an empty service instead. Pure. */
bool implicit_passes_over(struct loader *loader, struct slice name, struct source_location place);

/* Whether the current document is a preset that an implicit policy has included. Pure. */
bool implicit_is_preset(const struct loader *loader);
