/* Keeping what one confined tenant (confinement.h) costs from starving the others.
 *
 * Matching a pattern takes up to one step for each byte of the text and each byte of the pattern's
 * width: what follows its first star, less a final `**`. */
#pragma once

#include "config/loader.h"

/* For the tenant's file as a whole, before any of its keys is read. */
MUST_USE bool tenant_cost_check_file(struct loader *loader, const struct node *root);

/* Once its services are read. Sets the policy's `tenant_width`. */
MUST_USE bool tenant_cost_check_services(struct loader *loader);
