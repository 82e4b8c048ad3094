/* What the policy and the options let the workload see. */
#pragma once

#include "files/view_builder.h"
#include "policy/fs.h"

/* Add `rules`, the working folder and its repository. `granted` gets the real paths of the first
 * two. */
MUST_USE bool grants_add(struct view_builder *builder, const struct fs_rules *rules,
                         const char *state_folder, struct strings *granted, struct error *error);
