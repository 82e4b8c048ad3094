/* Whole files and folders, with errors that name the path. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Close `*fd` unless it is negative, and set it to -1. Preserves errno. */
void fd_close(int *fd);
#define AUTO_CLOSE CLEANUP(fd_close)

struct descriptors {
    int *items;
    size_t count;
};

/* Close all above standard error but these, of which any may be -1. */
void fd_close_others(struct descriptors *kept);

/* Add the descriptors that a shell gave to keymoat, such as /dev/fd/63. They are told from
 * keymoat's own by not being close-on-exec. */
void fd_list_inherited(struct descriptors *kept);

/* The same pipe or terminal, opened anew to write without blocking: O_NONBLOCK on `fd` itself would
 * reach every process that shares it. -1 for anything else, or if it is another user's. */
MUST_USE int fd_reopen_for_writing(int fd);

/* Write all of `bytes` to a blocking descriptor, or return false with errno set. */
MUST_USE bool fd_write_all(int fd, struct slice bytes);

/* Append the rest of what `fd` gives, or return false with errno set: EFBIG if that exceeds `max`.
 */
MUST_USE bool fd_read_all(int fd, size_t max, struct buf *out);

/* Append a file or pipe of at most `max` bytes to `out`. On failure errno says why, too.
 * A pipe is drained once, and gives the same ever after, in this process and those that it forks.
 */
MUST_USE bool file_read(const char *path, size_t max, struct buf *out, struct error *error);

/* For a process that may no longer wait: from now on, a pipe that has not been read is an error. */
void file_refuse_new_pipes(void);

/* Whether `path` surely does not exist, as opposed to being out of reach. */
bool file_is_absent(const char *path);

/* Create `path` whole or not at all, durably. If it exists already it is left as it is, and that
 * counts as success: of two racing processes, both go on to read the winner's file. */
MUST_USE bool file_create_once(const char *path, struct slice content, mode_t mode,
                               struct error *error);

/* Put a new file at `path`. A reader finds all of the old one or all of the new. */
MUST_USE bool file_replace(const char *path, struct slice content, mode_t mode,
                           struct error *error);

/* The same with mode 0600, and with no wait for the disk: it survives a kill, not a power cut. */
MUST_USE bool file_replace_unsynced(const char *path, struct slice content, struct error *error);

/* Create a folder and any missing ancestors: with mode 0700, or with 0755 whatever the umask. */
MUST_USE bool file_make_folders(const char *path, struct error *error);
MUST_USE bool file_make_public_folders(const char *path, struct error *error);
