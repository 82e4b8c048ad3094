/* A new root (root.c), then the plan's files, then masks and pins. The workload cannot undo any of
 * it: it has no capabilities here, and in a user namespace of its own making the kernel locks these
 * mounts together. */
#include "sandbox/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/overmount.h"
#include "sandbox/root.h"

#define LIVE COVERS "/live"

#define OWN_UMASK 022

static bool make_own_folder(struct error *error)
{
    return (mkdir(SANDBOX_FOLDER, 0755) == 0 && overmount_with_tmpfs(SANDBOX_FOLDER) &&
            mkdir(COVERS, 0755) == 0 && mkdir(FOLDER_MASK, 0) == 0 && mkdir(LATE_PINS, 0) == 0 &&
            mknod(FILE_MASK, S_IFREG, 0) == 0 && mknod(EMPTY_MASK, S_IFREG | 0444, 0) == 0 &&
            (mkdir(SANDBOX_HOME_FILES, 0700) == 0 || errno == EEXIST)) ||
           error_errno(error, "cannot make " SANDBOX_FOLDER);
}

static bool write_file(const char *path, struct slice content)
{
    mode_t mode = path_is_within(path, SANDBOX_HOME_FILES) ? 0600
                  : slice_starts(content, S("#!"))         ? 0555
                                                           : 0444;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd >= 0 && fd_write_all(fd, content);
}

static bool has_mounts_below(const struct plan *plan, size_t placed, const char *folder)
{
    for (size_t i = 0; i < placed; i++)
        if (path_is_within(plan->files.items[i].path, folder))
            return true;
    FOR_EACH (entry, plan->view)
        if (path_is_within(entry->path, folder))
            return true;
    return false;
}

/* The quick way to add a name. A folder of roots has hundreds of links, which are slow to mirror.
 */
static bool add_by_overlay(const struct plan *plan, size_t index, const char *source)
{
    const char *path = plan->files.items[index].path, *name = path_name(path);
    AUTO_FREE char *folder = slice_dup((struct slice){path, (size_t)(name - path) - 1});
    AUTO_FREE char *layer = mem_format(COVERS "/layer%zu", index);
    AUTO_FREE char *added = mem_format("%s/%s", layer, name);

    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0 &&
           !has_mounts_below(plan, index, folder) && mkdir(layer, 0755) == 0 &&
           link(source, added) == 0 && overmount_with_overlay(layer, folder);
}

static bool place_file(const struct plan *plan, size_t index, struct error *error)
{
    const struct sandbox_file *file = &plan->files.items[index];

    if (path_is_within(file->path, SANDBOX_HOME_FILES))
        return write_file(file->path, file->content) ||
               error_errno(error, "cannot provide %s in the sandbox", file->path);

    size_t first = plan_first_alike(plan->files.items, file);
    AUTO_FREE char *source = mem_format(COVERS "/%zu", first);
    bool placed =
        (access(source, F_OK) == 0 || write_file(source, file->content)) &&
        (path_is_within(file->path, SANDBOX_FOLDER)
             ? link(source, file->path) == 0
             : add_by_overlay(plan, index, source) || overmount_with_file(source, file->path));

    return placed || error_errno(error, "cannot provide %s in the sandbox", file->path);
}

/* A file system with an open writer cannot be sealed, so this file has one of its own. Only a
 * read-only mount of it stays in the tree. */
static bool place_denials(int *writer, struct error *error)
{
    bool placed = mkdir(LIVE, 0755) == 0 && overmount_with_tmpfs(LIVE) &&
                  (*writer = open(LIVE "/denials", O_RDWR | O_CREAT | O_CLOEXEC, 0444)) >= 0 &&
                  write_file(SANDBOX_DENIALS, S("")) &&
                  overmount_with_fd(*writer, SANDBOX_DENIALS) &&
                  mount(NULL, SANDBOX_DENIALS, NULL,
                        MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) == 0 &&
                  umount2(LIVE, MNT_DETACH) == 0;

    return placed || error_errno(error, "cannot provide " SANDBOX_DENIALS " in the sandbox");
}

static bool hide(int root, const struct view_entry *entry, struct error *error)
{
    const char *path = entry->path, *file_mask = entry->source ? EMPTY_MASK : FILE_MASK;
    AUTO_CLOSE int fd = path_open_beneath(root, path + 1, O_PATH);
    struct stat info;

    if (fd < 0 && errno == ENOENT)
        return true; /* a socket, say, that has gone since it was listed */
    if (fd < 0 || fstat(fd, &info) != 0)
        return error_errno(error, "cannot hide %s", path);

    AUTO_CLOSE int mask = open(S_ISDIR(info.st_mode) ? FOLDER_MASK : file_mask, O_PATH | O_CLOEXEC);

    return overmount_with_copy(mask, fd, OVERMOUNT_READ_ONLY) ||
           error_errno(error, "cannot hide %s", path);
}

/* The kernel will not rename or remove what is a mount point anywhere in the caller's namespace.
 * So the pin is a mask over a second mount of the folder, out of the way. A mount in the folder's
 * own place would make every rename() into or out of it fail. */
static bool pin(int host, const char *path, size_t index, struct error *error)
{
    AUTO_CLOSE int fd = path_open_beneath(host, path + 1, O_PATH | O_NOFOLLOW);
    AUTO_FREE char *aside = mem_format(COVERS "/pin%zu", index);
    struct stat info;
    bool pinned = fd >= 0 && fstat(fd, &info) == 0 &&
                  overmount_make_point(aside, S_ISDIR(info.st_mode)) &&
                  overmount_with_fd(fd, aside) &&
                  overmount_with_file(S_ISDIR(info.st_mode) ? FOLDER_MASK : FILE_MASK, aside);

    return pinned || error_errno(error, "cannot hold %s in place", path);
}

static bool protect(int host, const struct view *view, struct error *error)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);

    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *entry = &view->items[i];

        if ((entry->kind == VIEW_MASK && !hide(root, entry, error)) ||
            (entry->kind == VIEW_PIN && !pin(host, entry->path, i, error)))
            return false;
    }
    return overmount_seal(SANDBOX_FOLDER) ||
           error_errno(error, "cannot make " SANDBOX_FOLDER " read-only");
}

bool mounts_begin(struct mounts *mounts, const struct plan *plan, int *denials, struct error *error)
{
    mode_t users_mask = umask(OWN_UMASK);

    mounts->host = -1;

    /* It belongs to the sandbox's user namespace, and is opened while /proc/sys is writable. */
    mounts->limit = open("/proc/sys/user/max_mnt_namespaces", O_WRONLY | O_CLOEXEC);

    bool done = root_begin(&mounts->host, plan->limits.of[RESOURCE_TMP_SIZE], error) &&
                root_fill(mounts->host, &plan->view, error) && make_own_folder(error) &&
                place_denials(denials, error);

    umask(users_mask);
    return done;
}

static bool complete(const struct mounts *mounts, const struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->files.count; i++)
        if (!place_file(plan, i, error))
            return false;
    if (!protect(mounts->host, &plan->view, error) || !root_finish(error))
        return false;

    /* From a mount namespace without the pins, what they hold could be renamed. */
    return plan->nested || (mounts->limit >= 0 && fd_write_all(mounts->limit, S("0"))) ||
           error_set(error, "cannot forbid mount namespaces in the sandbox, because /proc/sys is "
                            "read-only; in Docker, add '--security-opt systempaths=unconfined'");
}

bool mounts_finish(struct mounts *mounts, const struct plan *plan, struct error *error)
{
    mode_t users_mask = umask(OWN_UMASK);
    bool done = complete(mounts, plan, error);

    umask(users_mask);
    fd_close(&mounts->host);
    fd_close(&mounts->limit);
    return done && (!plan->folder || chdir(plan->folder) == 0 ||
                    error_errno(error, "cannot enter the working folder %s", plan->folder));
}
