/* The files that instructions and settings name, and that must come along with them. */
#pragma once

#include "user_files/user_folder.h"

/* Copy the file or folder at `path`, so that it is at `inside`. That is a copy in the home if it is
 * in one of `folders`, and otherwise a read-only one. If the real path `chooser` names it, that
 * must have the right to. */
struct user_import {
    const char *path, *inside;
    const char *chooser; /* or NULL */
    enum user_copy_kind kind;
};

MUST_USE bool user_imports_add(struct user_copy *copy, const struct user_folders *folders,
                               const struct user_import *import);

/* Copy what each importer imports with @path, and so on. */
MUST_USE bool user_imports_follow(struct user_copy *copy, const struct user_folders *folders);

/* Add the paths that Markdown imports, as they are written. Pure. */
void user_imports_list(struct slice text, struct strings *paths);
