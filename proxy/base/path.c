#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"

bool path_is_within(const char *path, const char *folder)
{
    struct slice rest = slice_of(path);

    return strcmp(folder, "/") == 0 ||
           (slice_skip(&rest, slice_of(folder)) && (!rest.len || rest.ptr[0] == '/'));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *path_real(const char *path)
{
    char *real = realpath(path, NULL);

    if (!real && errno == ENOMEM)
        mem_fail();
    return real;
}

char *path_parent(const char *path)
{
    size_t len = (size_t)(path_name(path) - path);

    return slice_dup((struct slice){path, len > 1 ? len - 1 : len});
}

char *path_read_link(const char *path)
{
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof(target));

    return len < 0 ? NULL : slice_dup((struct slice){target, (size_t)len});
}

static void move_to(struct resolved_path *resolved, char *path)
{
    free(resolved->end);
    resolved->end = path;
}

/* Go to `name` in the folder `resolved->end`. If it is a link, stay and set `link`. */
static bool step(struct resolved_path *resolved, struct slice name, const char **link)
{
    char *path = mem_format("%s/%.*s", resolved->end[1] ? resolved->end : "", SLICE_ARG(name));
    char *target = path_read_link(path);

    if (target) {
        VEC_PUSH(resolved->steps, (struct resolved_path_step){path, target});
        *link = target;
        return true;
    }

    int cause = errno;

    move_to(resolved, path);
    if (cause == EINVAL)
        VEC_PUSH(resolved->steps, (struct resolved_path_step){mem_strdup(path), NULL});
    errno = cause;
    return cause == EINVAL;
}

bool path_resolve(struct resolved_path *resolved, const char *path)
{
    AUTO_FREE char *pending = mem_strdup(path);
    unsigned links = 0;

    *resolved = (struct resolved_path){.end = mem_strdup("/")};
    for (struct slice rest = slice_of(pending), name; rest.len;) {
        const char *link = NULL;

        slice_split(&rest, '/', &name);
        if (slice_equal(name, S("..")))
            move_to(resolved, path_parent(resolved->end));
        else if (name.len && !slice_equal(name, S(".")) && !step(resolved, name, &link))
            return false;
        if (!link)
            continue;
        if (++links > LINKS_PER_PATH_MAX) {
            errno = ELOOP;
            return false;
        }
        if (link[0] == '/')
            move_to(resolved, mem_strdup("/"));

        char *longer = mem_format("%s/%.*s", link, SLICE_ARG(rest));

        free(pending);
        pending = longer;
        rest = slice_of(pending);
    }
    return true;
}

void resolved_path_free(struct resolved_path *resolved)
{
    FOR_EACH (each, resolved->steps) {
        free(each->path);
        free(each->target);
    }
    free(resolved->steps.items);
    free(resolved->end);
    *resolved = (struct resolved_path){0};
}

char *path_destination(const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    AUTO_FREE char *parent = path_parent(path);
    const char *name = path_name(path);

    if (path_resolve(&resolved, path) || access(parent, F_OK) == 0)
        return mem_strdup(resolved.end);

    AUTO_FREE char *folder = path_destination(parent);

    if (strcmp(name, "..") == 0)
        return path_parent(folder);
    return !*name || strcmp(name, ".") == 0 ? STEAL(folder) : mem_format("%s/%s", folder, name);
}

int path_open_beneath(int folder, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC),
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};

    return (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

int path_open_within(int folder, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC),
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};

    return (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

static int force_folder(int parent, const char *name)
{
    int fd = path_open_beneath(parent, name, O_PATH | O_DIRECTORY);

    if (fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
        return fd;
    if (errno != ENOENT && unlinkat(parent, name, 0) != 0)
        return -1;
    if (mkdirat(parent, name, 0700) != 0 && errno != EEXIST)
        return -1;
    return path_open_beneath(parent, name, O_PATH | O_DIRECTORY);
}

int path_force_folders(int folder, struct slice path)
{
    int fd = path_open_beneath(folder, ".", O_PATH);

    for (struct slice part; fd >= 0 && path.len;) {
        slice_split(&path, '/', &part);
        if (part.len) {
            AUTO_FREE char *name = slice_dup(part);
            AUTO_CLOSE int parent = fd;

            fd = force_folder(parent, name);
        }
    }
    return fd;
}
