#include "base/confined_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    READ_FLAGS = O_RDONLY | O_NONBLOCK | O_NOCTTY /* a pipe must not make us wait */
};

static int open_resolving(int folder, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve};

    return (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

/* The real path had no link a moment ago. If it has one now, the open fails. */
static int open_entry(const char *entry, int flags)
{
    AUTO_FREE char *real = path_real(entry);

    if (!real)
        return -1;
    if (strcmp(path_name(real), path_name(entry)) == 0)
        return open_resolving(AT_FDCWD, real, flags, RESOLVE_NO_SYMLINKS);
    errno = EMLINK;
    return -1;
}

int confined_file_open(const char *path, size_t entry_len, int flags)
{
    AUTO_FREE char *entry = slice_dup((struct slice){path, entry_len});
    const char *rest = path + entry_len;

    if (!*rest || !rest[1])
        return open_entry(entry, flags);

    AUTO_CLOSE int folder = open_entry(entry, O_PATH | O_DIRECTORY);

    if (folder < 0)
        return -1;
    return path_open_within(folder, rest + 1, flags);
}

static bool is_regular(int fd)
{
    struct stat info;

    if (fstat(fd, &info) != 0)
        return false;
    errno = ESPIPE;
    return S_ISREG(info.st_mode);
}

bool confined_file_read(const char *path, size_t entry_len, size_t max, struct buf *out,
                        struct error *error)
{
    AUTO_FREE char *entry = slice_dup((struct slice){path, entry_len});
    AUTO_CLOSE int fd = confined_file_open(path, entry_len, READ_FLAGS);

    if (fd >= 0 && is_regular(fd) && fd_read_all(fd, max, out))
        return true;

    int cause = errno;

    if (cause == EMLINK)
        error_set(error, "%s is a link to something of another name; put the thing itself there",
                  entry);
    else if (cause == EXDEV)
        error_set(error, "%s leads out of %s, or through an absolute link; put the file there",
                  path, entry);
    else if (cause == ESPIPE)
        error_set(error, "%s is not a regular file", path);
    else if (cause == EFBIG)
        error_set(error, "%s is larger than the limit of %zu bytes", path, max);
    else
        error_errno(error, "cannot read %s", path);
    errno = cause;
    return false;
}
