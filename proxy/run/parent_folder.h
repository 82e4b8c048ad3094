/* The folders round the project. Inside they hold nothing else, and a write there, as to `../x`,
 * must not seem to succeed. */
#pragma once

#include <time.h>

#include "files/view_builder.h"
#include "home/home.h"

/* Make them read-only, where they would be folders of the private home or of /tmp. */
void parent_folder_seal(struct view_builder *builder, const char *project);

/* Where the project's parent is the home, which must stay writable: name what has been made there.
 */
void parent_folder_report(const struct view_builder *builder, const struct home *home,
                          time_t since);
