#include "home/write_history.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "base/date.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/path.h"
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

bool write_history_add(const char *state_folder, const char *path, struct error *error)
{
    AUTO_FREE char *mark = mark_of(state_folder, path), *folder = path_parent(mark);

    mkdir(folder, 0700);

    AUTO_CLOSE int fd = open(mark, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return fd >= 0 || errno == EEXIST || error_errno(error, "cannot write in %s", folder);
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
        if (lstat(part, &info) != 0 || !date_is_before(info.st_ctim, history->since))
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
    if (lstat(path, &info) != 0 || (info.st_uid && info.st_uid != getuid()))
        return history->asked;
    if (history->found && has_changed(history, path))
        return history->found;
    return S_ISREG(info.st_mode) && is_marked(history, path, &since) &&
                   !date_is_before(info.st_ctim, since)
               ? path
               : NULL;
}

void write_history_free(struct write_history *history)
{
    free(STEAL(history->asked));
    free(STEAL(history->found));
}
