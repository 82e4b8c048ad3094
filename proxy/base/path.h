/* Paths through folders that someone else may have filled with links. */
#pragma once

#include "base/mem.h"
#include "base/slice.h"

/* Whether `path` is `folder` or lies below it. Both are absolute and have no links or dots. */
bool path_is_within(const char *path, const char *folder);

/* For an absolute path with no links or dots: its folder, for free(), and its last part. */
MUST_USE char *path_parent(const char *path);
const char *path_name(const char *path);

/* realpath(), for free(). NULL means that the path leads nowhere, never that memory is short. */
MUST_USE char *path_real(const char *path);

/* readlink(), for free(); or NULL. */
MUST_USE char *path_read_link(const char *path);

/* Where a path leads, and all that it passes on the way. */
struct resolved_path {
    char *end;
    VEC(struct resolved_path_step {
        char *path;   /* with no link before its last part */
        char *target; /* NULL unless it is a link */
    })
    steps;
};

/* Like realpath(), for an absolute path. On failure errno says why, and `end` is what was not
 * found. Free `resolved` either way. */
MUST_USE bool path_resolve(struct resolved_path *resolved, const char *path);
void resolved_path_free(struct resolved_path *resolved);
#define AUTO_RESOLVED_PATH CLEANUP(resolved_path_free)

/* Where an absolute path leads, or would if its missing parts were made. For free(). */
MUST_USE char *path_destination(const char *path);

/* openat() with O_CLOEXEC that follows no link at all, and stays below `folder`. */
MUST_USE int path_open_beneath(int folder, const char *path, int flags);

/* The same, but it follows links that stay below `folder`. Any other gives EXDEV. */
MUST_USE int path_open_within(int folder, const char *path, int flags);

/* Open the folder `path` below `folder` with O_PATH, making each part that is missing. A file or
 * link that is in the way is removed, so this is only for folders of keymoat's own. */
MUST_USE int path_force_folders(int folder, struct slice path);
