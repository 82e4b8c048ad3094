/* The supervisor's part in `admit`: loading it apart from every tenant, and fetching keys. */
#pragma once

#include "supervisor/unit_load.h"

/* Fill `version`. Its `for_minting` is a tenant that has only the operator's `upstream`. */
MUST_USE bool admit_unit_load(const struct unit *unit, const struct unit_source *source,
                              struct version *version, struct error *error);

/* Send `asker` the JWKS of a source that a worker has packed, if `version` has that source; or else
 * why there is none. It blocks, so it is for a child. */
void admit_unit_fetch(const struct version *version, struct slice source, int asker);
