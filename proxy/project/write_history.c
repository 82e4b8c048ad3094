#include "project/write_history.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <time.h>
#include <unistd.h>

#include "base/date.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/path.h"
#include "project/host_file.h"
#include "project/project.h"

#define FOLDER "writable"

enum {
    HASH_BYTES = 12,
};

/* A folder is known by its inode, which a rename keeps. A file is known by its path, which an
 * editor keeps. */
static char *mark_of(const char *state_folder, const char *path)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    AUTO_BUF struct buf mark = {0};
    struct folder_id id;

    buf_format(&mark, "%s/" FOLDER "/", state_folder);
    if (folder_identify(path, &id))
        buf_add(&mark, slice_of(id.text));
    else
        encode_hex(&mark,
                   (struct slice){mem_must(SHA256((const uint8_t *)path, strlen(path), digest)),
                                  HASH_BYTES});
    return slice_dup(buf_slice(&mark));
}

/* The clock that stamps files moves in ticks. So the mark has the exact time, which is later than
 * all that the user has written, and a tick passes before the workload can write anything. */
bool write_history_add(const char *state_folder, const char *path, struct error *error)
{
    AUTO_FREE char *mark = mark_of(state_folder, path), *folder = path_parent(mark);
    struct timespec now, tick;

    if (!file_is_absent(mark))
        return true;
    mkdir(folder, 0700);

    AUTO_CLOSE int fd = open(mark, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    clock_gettime(CLOCK_REALTIME, &now);
    if (fd < 0 ? errno != EEXIST : futimens(fd, (struct timespec[]){now, now}) != 0)
        return error_errno(error, "cannot write in %s", folder);
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    TEMP_FAILURE_RETRY(nanosleep(&tick, &tick));
    return true;
}

/* Where times have no fractions, they may be two seconds coarse. */
static bool is_older(const struct stat *info, struct timespec since)
{
    struct timespec changed = info->st_ctim;

    changed.tv_sec += changed.tv_nsec ? 0 : 2;
    return date_is_before(changed, since);
}

static bool is_marked(const struct write_history *history, const char *path, struct timespec *since)
{
    AUTO_FREE char *mark = mark_of(history->state_folder, path);
    struct stat info;

    if (stat(mark, &info) != 0)
        return false;
    *since = info.st_mtim;
    return true;
}

static void look_above(struct write_history *history, const char *folder)
{
    AUTO_FREE char *above = mem_strdup(folder);
    struct timespec since;

    write_history_free(history);
    history->asked = mem_strdup(folder);
    for (char *slash; (slash = strrchr(above, '/')); *slash = '\0') {
        if (!is_marked(history, above, &since))
            continue;
        if (!history->found || date_is_before(since, history->since))
            history->since = since;
        if (!history->found)
            history->found = mem_strdup(above);
    }
}

/* An old link can be brought to a new place by renaming a folder above it. */
static bool has_changed(const struct write_history *history, const char *path)
{
    AUTO_FREE char *part = mem_strdup(path);
    struct stat info;

    for (; strlen(part) > strlen(history->found); *strrchr(part, '/') = '\0')
        if (lstat(part, &info) != 0 || !is_older(&info, history->since))
            return true;
    return false;
}

const char *write_history_find(struct write_history *history, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    struct timespec since;
    struct stat info;

    if (!history->asked || strcmp(history->asked, folder) != 0)
        look_above(history, folder);
    if (lstat(path, &info) != 0)
        return history->asked;
    if (history->found && has_changed(history, path))
        return history->found;
    return S_ISREG(info.st_mode) && is_marked(history, path, &since) && !is_older(&info, since)
               ? path
               : NULL;
}

/* git changes the folders above its pointers all the time, so only the pointer's time counts. */
static bool predates_runs(const char *state_folder, const char *path)
{
    CLEANUP(write_history_free) struct write_history history = {.state_folder = state_folder};
    AUTO_FREE char *folder = path_parent(path);
    struct stat info;

    look_above(&history, folder);
    return host_file_state(path).mode && lstat(path, &info) == 0 &&
           (!history.found || is_older(&info, history.since));
}

bool write_history_is_users(const char *state_folder, const char *pointer, const char *target)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    if (!path_resolve(&resolved, target))
        return false;
    FOR_EACH (step, resolved.steps)
        if (step->target && !predates_runs(state_folder, step->path))
            return false;
    return !pointer || predates_runs(state_folder, pointer);
}

void write_history_free(struct write_history *history)
{
    free(STEAL(history->asked));
    free(STEAL(history->found));
}
