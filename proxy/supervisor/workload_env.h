/* The workload's environment. */
#pragma once

#include "files/view_builder.h"
#include "supervisor/state.h"

/* `variables` starts with what the sandbox sets for itself. Add the placeholders, the policy's
 * settings, and what may be inherited. What may not is added to the omissions of `builder`, whose
 * view is finished. */
MUST_USE bool environment_complete(struct strings *variables, const struct supervisor *supervisor,
                                   struct view_builder *builder, struct error *error);

/* The same, but inheriting nothing. */
MUST_USE bool environment_declare(struct strings *variables, const struct tenant *tenant,
                                  struct error *error);

/* Whether the variable is a list of options, so that a second value adds to the first. */
bool environment_joins(struct slice name);
