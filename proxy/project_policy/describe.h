/* A project's policy in plain terms, for the person who is to trust it. Its text may be a
 * stranger's, and is made printable. */
#pragma once

#include "config/load.h"

/* Append what `files` grant. `config` is their review (read.h). Pure. */
void project_policy_describe(struct buf *out, const struct project_files *files,
                             const struct config *config);

/* Append a unified diff. `scratch` is a folder of keymoat's own. */
void project_policy_describe_change(struct buf *out, const struct project_files *old,
                                    const struct project_files *new, const char *scratch);
