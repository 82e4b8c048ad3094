/* Reading a project's policy, which a stranger or a workload may have written. No link is followed,
 * nothing is waited for, and nothing is read but plain policy files within the project. */
#pragma once

#include "config/load.h"

/* Add the file `name` of `files->folder` to `files`. */
MUST_USE bool project_policy_read_file(struct project_files *files, const char *name,
                                       struct error *error);

/* Fill `files`, of which only the folder is set, with keymoat.yaml and all that it includes. */
MUST_USE bool project_policy_read_all(struct project_files *files, struct error *error);

/* Load `files` alone, only to see what they say: nothing that they name is read or run. */
MUST_USE struct config *project_policy_review(const struct project_files *files,
                                              struct error *error);
