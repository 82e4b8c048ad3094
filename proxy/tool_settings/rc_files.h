/* The files in which the user sets up a shell or a tool. They often hold secrets, in any form, so
 * they are not shown unless granted. What their absence would change is mended or named. */
#pragma once

#include "files/view_builder.h"
#include "home/initial_files.h"

/* `path` is the workload's PATH, or NULL. */
void rc_files_add(struct initial_files *home_files, struct view_builder *builder,
                  char *const *command, const char *path, bool has_ssh_hosts);
