#include "home/file_access.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "policy/home_file.h"
#include "project/git.h"

bool home_access_exists(const struct home *home, const char *name, struct stat *info)
{
    AUTO_CLOSE int fd = path_open_beneath(home->fd, name, O_PATH);
    struct stat unwanted;

    info = info ? info : &unwanted;
    return fd >= 0 && fstat(fd, info) == 0 && S_ISREG(info->st_mode);
}

bool home_access_read(const struct home *home, const char *name, size_t max, struct buf *out)
{
    AUTO_CLOSE int fd = path_open_beneath(home->fd, name, O_PATH);
    AUTO_FREE char *number = mem_format("%d", fd);

    return fd >= 0 && git_read("/proc/self/fd", number, max, out);
}

bool home_access_leads_to(const struct home *home, const char *name, const char *target)
{
    AUTO_CLOSE int fd = path_open_beneath(home->fd, name, O_PATH | O_NOFOLLOW);
    char text[PATH_MAX];
    ssize_t len = fd >= 0 ? readlinkat(fd, "", text, sizeof(text)) : -1;

    return len >= 0 && slice_equal((struct slice){text, (size_t)len}, slice_of(target));
}

static int open_folder_of(const struct home *home, const char *name)
{
    if (home_file_is_path(slice_of(name)))
        return path_force_folders(home->fd, (struct slice){name, (size_t)(path_name(name) - name)});
    errno = EINVAL;
    return -1;
}

static bool cannot_write(const struct home *home, const char *name, struct error *error)
{
    return error_set(error, "cannot write %s/%s: %s; remove it, or that whole private home",
                     home->folder, name, strerror(errno));
}

static bool create(int folder, const char *name, struct slice content, mode_t mode)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd >= 0 && fd_write_all(fd, content);
}

/* By way of a new name, because the old file could be a hard link or a FIFO. */
static bool replace(const struct home *home, const char *name, struct slice content, mode_t mode,
                    const char *target, struct error *error)
{
    AUTO_CLOSE int folder = open_folder_of(home, name);
    AUTO_FREE char *draft = mem_format(".keymoat-%d", getpid());

    if (folder < 0)
        return cannot_write(home, name, error);
    unlinkat(folder, draft, 0);
    if ((target ? symlinkat(target, folder, draft) == 0 : create(folder, draft, content, mode)) &&
        renameat(folder, draft, folder, path_name(name)) == 0)
        return true;
    cannot_write(home, name, error);
    unlinkat(folder, draft, 0);
    return false;
}

bool home_access_write(const struct home *home, const char *name, struct slice content,
                       struct error *error)
{
    return replace(home, name, content, 0600, NULL, error);
}

bool home_access_write_as(const struct home *home, const char *name, struct slice content,
                          mode_t mode, struct error *error)
{
    return replace(home, name, content, mode, NULL, error);
}

bool home_access_link(const struct home *home, const char *name, const char *target,
                      struct error *error)
{
    return replace(home, name, S(""), 0, target, error);
}

void home_access_remove(const struct home *home, const char *name)
{
    AUTO_FREE char *folder = mem_strdup(name);
    int flags = 0;

    for (char *slash; (slash = strrchr(folder, '/')); flags = AT_REMOVEDIR) {
        *slash = '\0';

        AUTO_CLOSE int fd = path_open_beneath(home->fd, folder, O_PATH);

        if (unlinkat(fd, slash + 1, flags) != 0 && unlinkat(fd, slash + 1, AT_REMOVEDIR) != 0)
            return;
    }
    if (!flags)
        unlinkat(home->fd, name, 0);
}

static bool is_taken(int folder, const char *name)
{
    struct stat info;

    return fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool give_number(int folder, const char *name)
{
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *numbered = mem_format("%s.%u", name, number);

        if (!is_taken(folder, numbered))
            return renameat(folder, name, folder, numbered) == 0;
    }
}

bool home_access_set_aside(const struct home *home, const char *name, const char *ending,
                           struct error *error)
{
    AUTO_CLOSE int folder = open_folder_of(home, name);
    AUTO_FREE char *aside = mem_format("%s%s", path_name(name), ending);

    if (folder >= 0 && !is_taken(folder, path_name(name)))
        return true;
    return (folder >= 0 && (!is_taken(folder, aside) || give_number(folder, aside)) &&
            renameat(folder, path_name(name), folder, aside) == 0) ||
           cannot_write(home, name, error);
}
