/* Walking a directory tree, breadth first. */
#pragma once

#include "base/mem.h"

/* `type` is one of dirent.h's DT_*. Return true to have a folder entered. */
typedef bool dir_walk_visitor(void *context, const char *folder, const char *name,
                              unsigned char type);

/* Follows no link, and passes over folders that cannot be read. False if it gave up after
 * `most_folders`. */
bool dir_walk(const char *top, size_t most_folders, dir_walk_visitor *visit, void *context);

/* The paths below `folder` that match, as glob() has it with braces. They are in the order of the
 * alternatives, and sorted within each. `folder` is no pattern, whatever is in its name. */
MUST_USE struct strings dir_match(const char *folder, const char *pattern);
