#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"

enum {
    READ_STEP = 4096,
    SHELL_DESCRIPTORS = 256, /* shells give out no higher numbers unless they are told to */
};

/* What was read from each pipe. Opening one again would wait for a writer that has gone. */
static VEC(struct drained {
    char *path;
    struct buf content;
}) pipes;
static bool refuses_new_pipes;

void fd_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static int by_number(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

void fd_close_others(struct descriptors *kept)
{
    int next = STDERR_FILENO + 1;

    VEC_SORT(*kept, by_number);
    FOR_EACH (fd, *kept)
        for (; next <= *fd; next++)
            if (next != *fd)
                close(next);
    closefrom(next);
}

void fd_list_inherited(struct descriptors *kept)
{
    for (int fd = STDERR_FILENO + 1; fd < SHELL_DESCRIPTORS; fd++)
        if (fcntl(fd, F_GETFD) == 0)
            VEC_PUSH(*kept, fd);
}

int fd_reopen_for_writing(int fd)
{
    AUTO_FREE char *path = mem_format("/proc/self/fd/%d", fd);
    struct stat info;

    /* The master of a terminal would open as that of a new one. */
    bool is_terminal = isatty(fd) && ioctl(fd, TIOCGPTN, &(unsigned){0}) != 0;

    if (!is_terminal && !(fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode)))
        return -1;
    return open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool fd_write_all(int fd, struct slice bytes)
{
    while (bytes.len) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.ptr, bytes.len));

        if (count < 0)
            return false;
        slice_take(&bytes, (size_t)count);
    }
    return true;
}

bool fd_read_all(int fd, size_t max, struct buf *out)
{
    struct stat info;
    size_t step = READ_STEP;

    /* One step, where the size is known: growing would leave copies of a secret, and takes time. */
    if (fstat(fd, &info) == 0 && (uint64_t)info.st_size <= max)
        step += (size_t)info.st_size;
    for (size_t total = 0; total <= max;) {
        char *room = buf_reserve(out, total ? 1 : step);
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, room, out->capacity - out->end));

        if (count <= 0)
            return count == 0;
        buf_commit(out, (size_t)count);
        total += (size_t)count;
    }
    errno = EFBIG;
    return false;
}

static bool read_whole(const char *path, size_t max, struct buf *out, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd >= 0 && fd_read_all(fd, max, out))
        return true;
    if (errno != EFBIG)
        return error_errno(error, "cannot read %s", path);
    error_set(error, "%s is larger than the limit of %zu bytes", path, max);
    errno = EFBIG;
    return false;
}

bool file_read(const char *path, size_t max, struct buf *out, struct error *error)
{
    struct drained fresh = {0};
    struct stat info;

    FOR_EACH (known, pipes) {
        if (strcmp(known->path, path) == 0 && buf_len(&known->content) <= max) {
            buf_add(out, buf_slice(&known->content));
            return true;
        }
    }
    if (stat(path, &info) != 0 || !S_ISFIFO(info.st_mode))
        return read_whole(path, max, out, error);
    if (refuses_new_pipes) {
        error_set(error, "%s is a pipe, which is read only at the start; use a file, or restart",
                  path);
        errno = ESPIPE;
        return false;
    }

    size_t before = buf_len(out);

    if (!read_whole(path, max, out, error))
        return false;

    struct slice added = buf_slice(out);

    slice_take(&added, before);
    buf_add(&fresh.content, added);
    fresh.path = mem_strdup(path);
    VEC_PUSH(pipes, fresh);
    return true;
}

void file_refuse_new_pipes(void)
{
    refuses_new_pipes = true;
}

bool file_is_absent(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

enum {
    REPLACES = 1,
    SYNCS = 2,
};

static bool publish(const char *path, struct slice content, mode_t mode, unsigned how,
                    struct error *error)
{
    bool replaces = how & REPLACES;
    AUTO_FREE char *draft = mem_format("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return error_errno(error, "cannot create %s", path);

    bool done = fchmod(fd, mode) == 0 && fd_write_all(fd, content) &&
                (!(how & SYNCS) || fsync(fd) == 0) &&
                (replaces ? rename(draft, path) == 0 : link(draft, path) == 0 || errno == EEXIST);

    if (!done)
        error_errno(error, "cannot create %s", path);
    if (!done || !replaces)
        unlink(draft);
    return done;
}

bool file_create_once(const char *path, struct slice content, mode_t mode, struct error *error)
{
    return publish(path, content, mode, SYNCS, error);
}

bool file_replace(const char *path, struct slice content, mode_t mode, struct error *error)
{
    return publish(path, content, mode, REPLACES | SYNCS, error);
}

bool file_replace_unsynced(const char *path, struct slice content, struct error *error)
{
    return publish(path, content, 0600, REPLACES, error);
}

static bool make_folders(const char *path, mode_t mode, struct error *error)
{
    AUTO_FREE char *prefix = mem_format("%s/", path);
    struct stat info;

    if (stat(prefix, &info) == 0)
        return true;
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (stat(prefix, &info) == 0) {
            if (!S_ISDIR(info.st_mode))
                return error_set(error, "%s is a file, where a folder is needed", prefix);
        } else if (mkdir(prefix, mode) == 0 ? mode != S_IRWXU && chmod(prefix, mode) != 0
                                            : errno != EEXIST) {
            return error_errno(error, "cannot create the folder %s", prefix);
        }
        *slash = '/';
    }
    return true;
}

bool file_make_folders(const char *path, struct error *error)
{
    return make_folders(path, S_IRWXU, error);
}

bool file_make_public_folders(const char *path, struct error *error)
{
    return make_folders(path, 0755, error);
}
