/* Which folders and files any workload has been able to write, in this run or an earlier one. A
 * link or an import that lies in one may be a workload's. The state folder has an empty file for
 * each, whose time is that of the first such run. The kernel stamps each change to a file, and no
 * workload can set that stamp back. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/mem.h"

struct write_history {
    const char *state_folder;

    /* The last answer, since most questions are about the entries of one folder. */
    char *asked, *found;
    struct timespec since;
};

/* Note that a workload is about to be able to write `path`, which has no link in it. */
MUST_USE bool write_history_add(const char *state_folder, const char *path, struct error *error);

/* The innermost folder in which a workload may have made or changed `path`, which has no link
 * before its last part; or `path`, if that was granted alone; or NULL. It lasts until the next
 * call. */
const char *write_history_find(struct write_history *history, const char *path);

/* For git's pointers out of the project: whether the file `pointer`, and each link on the way to
 * `target`, is older than any run that could write it. `pointer` may be NULL. */
bool write_history_is_users(const char *state_folder, const char *pointer, const char *target);

void write_history_free(struct write_history *history);
