/* Another sandbox may be at work in the same folders, and an earlier one may have left links in
 * the private home. So both ends of each mount are opened without following any link, and the
 * mount is made between the descriptors. */
#include "sandbox/root.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "confine/privilege.h"
#include "sandbox/overmount.h"
#include "sandbox/scratch.h"

#define HOST       "/.host"
#define PROC_FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static bool mount_proc(struct error *error)
{
    static const char *const controls[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq",
                                           "/proc/bus"};

    if (mkdir("/proc", 0755) != 0 || mount("proc", "/proc", "proc", PROC_FLAGS, NULL) != 0)
        return error_set(error,
                         "cannot mount a fresh /proc: %s. The kernel refuses where parts of /proc "
                         "are masked; in Docker, add '--security-opt systempaths=unconfined'",
                         strerror(errno));

    /* Root can write to these with no capability. Others are spared the extra mounts, which would
     * keep a nested sandbox from mounting a /proc of its own. */
    for (size_t i = 0; getuid() == 0 && i < COUNT_OF(controls); i++) {
        const char *path = controls[i];

        if (access(path, F_OK) == 0 &&
            (mount(path, path, NULL, MS_BIND, NULL) != 0 ||
             mount(NULL, path, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | PROC_FLAGS, NULL) != 0))
            return error_errno(error, "cannot make %s read-only", path);
    }
    return true;
}

/* A user namespace cannot make devices, so they are the host's. A read-only mount leaves them
 * usable, and keeps root from changing their modes. */
static bool mount_dev(int host, struct error *error)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {
        {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
        {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
        {"/dev/ptmx", "pts/ptmx"},
    };

    if (mkdir("/dev", 0755) != 0 || !overmount_with_tmpfs("/dev") || mkdir("/dev/pts", 0755) != 0 ||
        mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
              "newinstance,ptmxmode=0666,mode=0620") != 0)
        return error_errno(error, "cannot make a private /dev");
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        AUTO_CLOSE int device = openat(host, devices[i] + 1, O_PATH | O_CLOEXEC);
        AUTO_CLOSE int point = open(devices[i], O_RDONLY | O_CREAT | O_CLOEXEC, 0);

        if (device >= 0 && !overmount_with_copy(device, point, OVERMOUNT_READ_ONLY))
            return error_errno(error, "cannot provide %s in the sandbox", devices[i]);
    }
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (symlink(links[i][1], links[i][0]) != 0)
            return error_errno(error, "cannot provide %s in the sandbox", links[i][0]);
    return true;
}

bool root_begin(int *host, uint64_t tmp_size, struct error *error)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return privilege_refused(error, "set up the mount namespace");
    if (!overmount_is_supported())
        return error_set(error, "this kernel cannot make a tree of mounts read-only; keymoat needs "
                                "Linux 5.12 or later");

    /* Any folder would do to start from: the pivot uncovers it again. */
    if (!overmount_with_tmpfs("/dev") || mkdir("/dev" HOST, 0700) != 0 ||
        syscall(SYS_pivot_root, "/dev", "/dev" HOST) != 0 || chdir("/") != 0 ||
        (*host = open(HOST, O_PATH | O_CLOEXEC)) < 0 || !scratch_begin(tmp_size))
        return error_errno(error, "cannot give the sandbox a root folder of its own");
    return mount_proc(error) && mount_dev(*host, error);
}

static int force_parent(int root, const char *path)
{
    return path_force_folders(root, (struct slice){path, (size_t)(path_name(path) - path)});
}

static void clear(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) != 0 && errno == EISDIR)
        unlinkat(parent, name, AT_REMOVEDIR);
}

static int force_file(int root, const char *path)
{
    AUTO_CLOSE int parent = force_parent(root, path);
    const char *name = path_name(path);
    struct stat info;

    if (parent < 0)
        return -1;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(info.st_mode))
        clear(parent, name);
    if (mknodat(parent, name, S_IFREG | 0600, 0) != 0 && errno != EEXIST)
        return -1;
    return path_open_beneath(parent, name, O_PATH);
}

/* Nothing is ever made in one of the host's own folders. */
static int open_mount_point(int root, const struct view *view, const char *path, bool is_folder)
{
    if (view_is_hosts(view_above(view, path)))
        return path_open_beneath(root, path + 1, O_PATH);
    return is_folder ? path_force_folders(root, slice_of(path)) : force_file(root, path);
}

static bool add_link(int root, const struct view_entry *entry)
{
    AUTO_CLOSE int parent = force_parent(root, entry->path);

    if (parent < 0)
        return false;
    clear(parent, path_name(entry->path));
    return symlinkat(entry->source, parent, path_name(entry->path)) == 0 || errno == EEXIST;
}

static bool add_tmpfs(int root, const struct view *view, const struct view_entry *entry)
{
    AUTO_CLOSE int point = open_mount_point(root, view, entry->path, true);

    return point >= 0 && scratch_cover(point, entry->kind == VIEW_SCRATCH ? 01777 : 0700);
}

static bool on_folder(int root, const struct view *view, const char *path,
                      bool (*change)(const char *folder))
{
    AUTO_CLOSE int point = open_mount_point(root, view, path, true);
    AUTO_FREE char *folder = mem_format("/proc/self/fd/%d", point);

    return point >= 0 && change(folder);
}

static bool add_copy(int host, int root, const struct view *view, const struct view_entry *entry)
{
    const char *path = entry->source ? entry->source : entry->path;
    AUTO_CLOSE int source =
        path_open_beneath(host, path + 1, O_PATH | (entry->kind == VIEW_COPY ? O_NOFOLLOW : 0));
    struct stat info;

    if (source < 0 || fstat(source, &info) != 0)
        return false;

    AUTO_CLOSE int point = open_mount_point(root, view, entry->path, S_ISDIR(info.st_mode));
    const struct view_entry *rights =
        entry->kind == VIEW_COPY ? view_above(view, entry->path) : entry;
    unsigned limits = (!rights || rights->kind == VIEW_READ ? OVERMOUNT_READ_ONLY : 0) |
                      (path_is_within(path, "/dev") ? 0 : OVERMOUNT_NO_DEVICES);

    return point >= 0 && overmount_with_copy(source, point, limits);
}

static bool add(int host, int root, const struct view *view, const struct view_entry *entry)
{
    switch (entry->kind) {
    case VIEW_READ:
    case VIEW_WRITE:
    case VIEW_HOME:
    case VIEW_COPY:
        return add_copy(host, root, view, entry);
    case VIEW_SCRATCH:
    case VIEW_PRIVATE:
        return add_tmpfs(root, view, entry);
    case VIEW_EMPTY:
        return on_folder(root, view, entry->path, overmount_with_tmpfs);
    case VIEW_LINK:
        return view_is_substitute(view_above(view, entry->path)) || add_link(root, entry);
    default:
        return true;
    }
}

bool root_fill(int host, const struct view *view, struct error *error)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);

    FOR_EACH (entry, *view) {
        if (add(host, root, view, entry))
            continue;

        /* Root could enter another user's folder outside, and cannot here. */
        if (errno == EACCES && getuid() == 0)
            return error_set(error,
                             "cannot bring %s into the sandbox from inside another user's private "
                             "folder; run keymoat as that user",
                             entry->source ? entry->source : entry->path);
        return error_errno(error, "cannot bring %s into the sandbox", entry->path);
    }
    FOR_EACH (entry, *view)
        if (entry->kind == VIEW_EMPTY && !on_folder(root, view, entry->path, overmount_seal))
            return error_errno(error, "cannot make %s read-only in the sandbox", entry->path);
    return true;
}

bool root_finish(struct error *error)
{
    return (umount2(HOST, MNT_DETACH) == 0 && rmdir(HOST) == 0 && scratch_finish() &&
            overmount_seal("/dev") && overmount_seal("/")) ||
           error_errno(error, "cannot detach the host's files from the sandbox");
}
