/* Finding the files that `user_files` names, and judging whether each may be read for the workload.
 * No link or import that a workload may have written leads out of the folder where it did so. */
#pragma once

#include "files/denials.h"
#include "policy/user_files.h"
#include "project/write_history.h"

struct user_source {
    const char *home; /* the user's real one, with no link in it */
    struct write_history history;
    const struct view *view;       /* of this run; or NULL */
    const struct strings *granted; /* real paths */
    struct strings hidden;         /* real paths that must not be copied, nor anything in them */
    const struct denials *denials; /* or NULL */

    /* What the user has yet to be told. A refusal says that a path exists, so unlike a notice it is
     * not for the workload. */
    struct strings notices, refusals;
};

/* Where the item's folder is outside, for free(). `variable` gets the name of the one that moved
 * it, or nothing. */
MUST_USE char *user_source_folder(const struct user_source *source, const struct user_files *item,
                                  struct slice *variable);

/* Add the names in `folder` that `pattern` matches; or if it has no wildcard, the pattern. */
void user_source_match(const char *folder, const char *pattern, struct strings *names);

/* The real path of `path`, for free(); or NULL if it is absent or must not be copied. */
MUST_USE char *user_source_resolve(struct user_source *source, const char *path);

/* For real paths: whether `path` is hidden or denied, and whether the link or file `chooser` may
 * lead to it. */
bool user_source_is_hidden(const struct user_source *source, const char *path);
bool user_source_may_choose(struct user_source *source, const char *chooser, const char *path);

/* Append the plain file at the real `path`, or return false with errno set. */
MUST_USE bool user_source_read(const char *path, size_t max, struct buf *out);

/* `path` with ~ or $HOME expanded, made absolute from `folder`, and with no dots. For free(). */
MUST_USE char *user_source_expand(const struct user_source *source, const char *folder,
                                  struct slice path);

void user_source_notice(struct user_source *source, const char *format, ...) PRINTF(2, 3);
void user_source_free(struct user_source *source);
