/* Telling an installation from a project. Both may have a `bin` with a `lib` beside it, but a
 * project's is the user's source. `home` is the user's, or NULL. */
#pragma once

#include "base/path.h"

/* Whether `folder` has nothing in it but an installation: Go, a JDK, conda, pyenv or its kin. */
bool installation_is_whole(const char *folder);

bool installation_is_homebrew(const char *prefix);
bool installation_is_program(const char *path);

/* A link on the way that leads out of where the user works, so that a run may have made it; or
 * NULL. */
const char *installation_doubtful_link(const struct resolved_path *resolved, const char *home);

/* The project that `folder` is part of, for free(); or NULL. */
MUST_USE char *installation_find_project(const char *folder, const char *home);

/* Whether there is any sign that `program`, in `prefix`/bin, was installed there. A script with
 * none may be part of a project that has no sign either. */
bool installation_is_likely(const char *prefix, const char *program, const char *home);
