/* Writing git's configuration files. Pure. */
#pragma once

#include "base/buf.h"

/* Append one setting, in a section of its own. `key` is as `git config --list` gives it, and a NULL
 * `value` means true. */
void git_config_add(struct buf *out, const char *key, const char *value);

/* Append a shell command that prints `line` and fails, whatever arguments are added to it. */
void git_config_add_failure(struct buf *out, const char *line);

/* Append `config`, so that it begins by including `path`. */
void git_config_include(struct buf *out, struct slice config, const char *path);

/* Append `config`, with user.`name` brought up to `value`, which is the user's outside, or NULL.
 * A comment records that value. While it stands nothing changes, so what is set inside lasts. */
void git_config_follow_user(struct buf *out, struct slice config, const char *name,
                            const char *value);
