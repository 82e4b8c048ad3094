/* What npm, pnpm and Yarn inside know of the user: their safety settings, as home files. */
#pragma once

#include "files/view_builder.h"
#include "home/initial_files.h"

/* Add them after the policy's home files. A tool for which the user has none gets no file.
 * `variables` receives any that must be set for the files to be found. */
MUST_USE bool npm_user_add_files(struct initial_files *home_files, struct strings *variables,
                                 const struct view_builder *builder, const struct home *home,
                                 const char *pnpm_store, struct error *error);
