/* Where version managers and installers keep the programs that they have installed. PATH leads to
 * one version at most, and a project may pin any. `home` is the user's. */
#pragma once

#include "files/view_builder.h"

/* Add the files and folders that hold those programs, each folder before what is in it. For a tool
 * that would look elsewhere inside, add the variable that leads it there. */
void tool_folders_list(const char *home, struct strings *parts, struct strings *variables);

/* Whether `path` is among the interpreters that one of them has installed. */
bool tool_folders_have_interpreter(const struct view_builder *builder, const char *path);

/* A tool's folder, for free(): the one that `variable` names, if that is not NULL and is set; or
 * else `usual` in the home, unless one of the XDG_*_HOME variables moves that. */
MUST_USE char *tool_folder_find(const char *home, const char *variable, const char *usual);

/* Add `variable` if an XDG_*_HOME has moved that folder out of the home, as it does not inside. */
void tool_folder_export(const char *home, const char *variable, const char *usual,
                        struct strings *variables);
