/* pnpm, bun, uv and conda install a package by making hard links to a store. A write to such a file
 * in the project would change the store too, and every other project that has the package. */
#pragma once

#include "files/view_builder.h"
#include "project/file_list.h"

/* In each writable folder of packages among `files`, replace every file that has another name with
 * a copy. One that is `granted` by its own name is left alone. `store` is the project's, where it
 * is noted which have been searched since their last install. */
MUST_USE bool hard_links_break(const struct file_list *files, const struct view_builder *builder,
                               const struct strings *granted, const char *store,
                               struct error *error);
