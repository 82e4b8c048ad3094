/* Showing the user's folder of global hooks, or of templates for new repositories. */
#pragma once

#include "files/denials.h"
#include "tool_settings/git_global.h"

/* Show the folder that `entry` names read-only, with what its links lead to, and without the files
 * that are denied or hold a secret. */
void git_hooks_show(struct view_builder *builder, const struct denials *denials,
                    const struct git_entry *entry);

/* Whether `text`, which is the file `path`, holds a secret. If so, the user is told. */
bool git_hooks_withhold(const char *path, struct slice text);
