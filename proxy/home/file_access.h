/* Files in a private home, by names such as ".codex/auth.json". The workload writes the home, so no
 * link in it is ever followed. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "home/home.h"

/* Whether `name` is a plain file. `info` may be NULL. */
bool home_access_exists(const struct home *home, const char *name, struct stat *info);

/* Append a plain file of at most `max` bytes. */
MUST_USE bool home_access_read(const struct home *home, const char *name, size_t max,
                               struct buf *out);

/* Whether `name` is a link to `target`. */
bool home_access_leads_to(const struct home *home, const char *name, const char *target);

/* Each puts a new file, with mode 0600 or `mode`, or a link in the place of `name`, in one step.
 * Folders are made, and links that stand in for them are removed. */
MUST_USE bool home_access_write(const struct home *home, const char *name, struct slice content,
                                struct error *error);
MUST_USE bool home_access_write_as(const struct home *home, const char *name, struct slice content,
                                   mode_t mode, struct error *error);
MUST_USE bool home_access_link(const struct home *home, const char *name, const char *target,
                               struct error *error);

/* Remove a file, a link or an empty folder, and the folders that this leaves empty, but for those
 * at the top of the home. */
void home_access_remove(const struct home *home, const char *name);

/* If there is anything at `name`, add `ending` to its name. What had that name gets a number. */
MUST_USE bool home_access_set_aside(const struct home *home, const char *name, const char *ending,
                                    struct error *error);
