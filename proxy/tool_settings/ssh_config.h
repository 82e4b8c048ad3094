/* ssh stops at an included file of settings that belongs to neither root nor the user. Inside, all
 * that is root's seems to be nobody's. */
#pragma once

#include "files/view_builder.h"
#include "home/initial_files.h"

/* Cover each such file that is in view with a copy, which is the user's. */
void ssh_config_add_copies(struct initial_files *home_files, const struct view_builder *builder);
