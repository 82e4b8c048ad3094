/* ssh stops at an included file of settings that belongs to neither root nor the user. Inside, all
 * that is root's seems to be nobody's. */
#pragma once

#include "files/view_builder.h"
#include "home/initial_files.h"

#define SSH_SYSTEM_FOLDER "/etc/ssh"

/* Cover each such file that is in view with a copy, which is the user's. */
void ssh_config_add_copies(struct initial_files *home_files, const struct view_builder *builder);

/* Cursors over ssh_config(5): the next line that is not empty; the next of its arguments; and the
 * folder in which the path of an Include starts. `home` may be NULL. */
bool ssh_config_take_line(struct slice *rest, struct slice *keyword, struct slice *arguments);
bool ssh_config_take_argument(struct slice *rest, struct slice *word);
const char *ssh_config_take_folder(struct slice *path, const char *home, const char *base);
