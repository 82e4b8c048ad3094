/* The copies of the user's files that a private home has, kept up to date from start to start.
 *
 * A list in the home's records has a stamp of each original and of its copy, so an unchanged file
 * is not read again. A copy that the workload has changed stays until its original changes, and is
 * then kept beside it, with HOME_FILE_OWN_SUFFIX. A name is relative to the home. One that is
 * absolute stands for a copy among the records, which the sandbox can mount at that path. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "base/hash_table.h"
#include "home/home.h"

struct mirror {
    const struct home *home;
    struct home mounted; /* the folder of the copies with absolute names */
    struct hash_table copies;
    size_t kept; /* how many have been kept or written since it was opened */
    bool has_changed;

    /* The folder that was last looked in. */
    char *folder;
    int folder_fd;
};

/* Close it whether or not this succeeds. */
MUST_USE bool mirror_open(struct mirror *mirror, const struct home *home, struct error *error);

uint64_t mirror_stamp_of_file(const struct stat *info);
uint64_t mirror_stamp_of_text(struct slice text);

/* Whether `name` has been kept or written since the mirror was opened. */
bool mirror_has(const struct mirror *mirror, const char *name);

/* Keep the copy at `name`, if there is one of an original with this stamp. */
bool mirror_keep(struct mirror *mirror, const char *name, uint64_t stamp);

/* `mode` is a file's or a link's, and `content` is then the link's target. */
MUST_USE bool mirror_write(struct mirror *mirror, const char *name, uint64_t stamp, mode_t mode,
                           struct slice content, struct error *error);

/* Note that the sandbox will leave a mount point at `name`. */
void mirror_add_mount_point(struct mirror *mirror, const char *name);

/* Remove the other copies that `patterns` match or that lie in what they match, and save the list.
 */
MUST_USE bool mirror_finish(struct mirror *mirror, const struct strings *patterns,
                            struct error *error);
void mirror_close(struct mirror *mirror);
