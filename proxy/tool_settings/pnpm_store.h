/* pnpm records its store's path in node_modules, and refuses to work there with any other. So the
 * workload has a store of its own, at the path of the user's. */
#pragma once

#include "files/view_builder.h"
#include "home/home.h"

/* Set `store` to that path, for free(), and make it writable. It is left NULL if the project has no
 * use for pnpm. Call it once the toolchains are shown, and before anything is hidden. */
MUST_USE bool pnpm_store_provide(char **store, struct view_builder *builder,
                                 const struct home *home, bool has_npm_preset, struct error *error);
