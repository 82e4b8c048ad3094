#include "creds/read_nofollow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

/* Whether a workload could have made the link. Its links belong to this user. Where that is root,
 * the system's own, such as /home or those of a mounted Kubernetes secret, are told apart by being
 * at the top or on a read-only file system. */
static bool could_be_workloads(const char *link)
{
    AUTO_FREE char *folder = path_parent(link);
    struct stat info;

    return lstat(link, &info) != 0 || !S_ISLNK(info.st_mode) ||
           (info.st_uid == geteuid() && strcmp(folder, "/") != 0 &&
            (access(folder, W_OK) == 0 || errno != EROFS));
}

static bool read_all(int fd, size_t max, struct buf *out)
{
    struct stat info;

    if (fd < 0 || fstat(fd, &info) != 0)
        return false;
    if (!S_ISREG(info.st_mode)) {
        errno = S_ISDIR(info.st_mode) ? EISDIR : ESPIPE;
        return false;
    }
    for (size_t left = max + 1; left;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, left), left));

        if (count <= 0)
            return count == 0;
        buf_commit(out, (size_t)count);
        left -= (size_t)count;
    }
    errno = EFBIG;
    return false;
}

bool read_regular(int fd, const char *path, size_t max, struct buf *out, struct error *error)
{
    if (read_all(fd, max, out))
        return true;

    int cause = errno;

    if (cause == EFBIG)
        error_set(error, "%s is larger than the limit of %zu bytes", path, max);
    else if (cause == ESPIPE)
        error_set(error, "%s is a pipe or a device; name a regular file", path);
    else
        error_set(error, "cannot read %s: %s", path, strerror(cause));
    errno = cause;
    return false;
}

bool read_nofollow(const char *path, size_t max, struct buf *out, struct error *error)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    int cause = path_resolve(&resolved, path) ? 0 : errno;

    FOR_EACH (step, resolved.steps) {
        if (step->target && could_be_workloads(step->path)) {
            error_set(error,
                      "%s is a link, which a workload could have made; name the file by its real "
                      "path",
                      step->path);
            errno = ELOOP;
            return false;
        }
    }

    /* The resolved path had no link a moment ago. If it has one now, the open fails. */
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd =
        cause ? -1 : path_open_beneath(root, resolved.end + 1, O_RDONLY | O_NONBLOCK | O_NOCTTY);

    errno = cause ? cause : errno;
    return read_regular(fd, path, max, out, error);
}
