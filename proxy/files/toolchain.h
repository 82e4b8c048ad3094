/* The programs that the user has installed outside the system's folders. */
#pragma once

#include "files/view_builder.h"

/* Show `command`, what is on PATH and what version managers have installed, read-only, each with
 * the rest of its installation. Files in them that may hold credentials are added to `secrets`, for
 * hiding, and what a tool needs to find its own to `variables`. Call it after the grants. */
void toolchain_add(struct view_builder *builder, const char *command, struct strings *secrets,
                   struct strings *variables);
