/* A tenant of --policy-dir reads all that is in the folder of its name in --secrets-dir. Where that
 * is /run/secrets, say, some of its folders are the operator's, and no tenant may have their names.
 */
#pragma once

#include "supervisor/unit_load.h"

/* If the operator's `path` is in a folder of --secrets-dir, add that folder's name to the version's
 * `reserved_names`. The path may be NULL. */
void reserve_name_of(struct version *version, const struct unit_source *source, const char *path);

/* The same for each of the policy's secrets, and for the files of the gateway itself. */
void reserve_names(struct version *version, const struct unit_source *source,
                   const struct policy *policy);
