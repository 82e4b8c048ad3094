/* The workload cannot make a link to a file outside its grants, so only an install outside brings
 * new ones. Another run may be at work in the same folders, so no symbolic link is followed. */
#include "files/hard_links.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "project/host_file.h"
#include "project/project.h"
#include "redact/secret_names.h"

#define NOTES_FOLDER "unlinked"

static const char package_folders[] = "node_modules .venv* venv* .env env .conda .nox .pixi .tox";

/* Every install changes one of these. A folder that has none of the second kind is no environment.
 */
#define NODE_CHANGES        "{.,.pnpm,.modules.yaml,.bun,.deno,@*}"
#define ENVIRONMENT_CHANGES "{.,*,envs/*}/{lib/python*/site-packages,conda-meta}"

struct search {
    const char *top;
    size_t copied;
    uint64_t reserve; /* free blocks, which the copies must leave */
};

static bool copy_content(int from, int to)
{
    ssize_t count;

    do
        count = copy_file_range(from, NULL, to, NULL, SSIZE_MAX / 2, 0);
    while (count > 0);
    return count == 0;
}

/* They may take half of the space that was free. Only the outcome tells, since a reflink takes
 * none. */
static bool leaves_room(struct search *search, int fd)
{
    struct statvfs disk;

    if (fstatvfs(fd, &disk) != 0)
        return false;
    if (!search->reserve)
        search->reserve = disk.f_bavail / 2;
    errno = ENOSPC;
    return disk.f_bavail >= search->reserve;
}

/* A copy is named for its original. So one that a kill leaves behind is removed by the next search,
 * and a parallel start cannot put another file's in its place. */
static bool replace_with_copy(struct search *search, int folder, const char *name)
{
    AUTO_CLOSE int from = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat info;

    if (from < 0 || fstat(from, &info) != 0)
        return errno == ENOENT;

    AUTO_FREE char *draft = mem_format(".keymoat-copy-%" PRIu64, (uint64_t)info.st_ino);

    unlinkat(folder, draft, 0);

    AUTO_CLOSE int to = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (to >= 0 && leaves_room(search, to) && copy_content(from, to) && leaves_room(search, to) &&
        fchmod(to, info.st_mode & ACCESSPERMS) == 0 &&
        futimens(to, (struct timespec[]){info.st_atim, info.st_mtim}) == 0 &&
        renameat(folder, draft, folder, name) == 0)
        return true;

    int cause = errno;

    unlinkat(folder, draft, 0);
    errno = cause;
    return false;
}

static bool search_folder(struct search *search, int parent, const char *name, unsigned levels);

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool search_entry(struct search *search, int folder, const char *name, unsigned levels)
{
    struct stat info;

    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (S_ISDIR(info.st_mode))
        return !levels || search_folder(search, folder, name, levels - 1) ||
               (errno == EACCES && info.st_uid != getuid());
    if (!S_ISREG(info.st_mode) || info.st_nlink == 1 ||
        (info.st_uid != getuid() && faccessat(folder, name, W_OK, 0) != 0))
        return true;
    if (++search->copied == HARD_LINKS_QUIET_MAX)
        print_line(PRINT_NOTICE,
                   "copying the files in %s that are linked to a package store, so that the "
                   "command cannot change the store; this is done once after an install",
                   search->top);
    return replace_with_copy(search, folder, name);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool search_folder(struct search *search, int parent, const char *name, unsigned levels)
{
    CLEANUP(host_folder_close) struct host_folder folder = HOST_FOLDER_CLOSED;

    if (!host_folder_open(&folder, parent, name, S_IRWXU))
        return errno == ENOENT;

    int fd = fcntl(folder.fd, F_DUPFD_CLOEXEC, 0);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    bool is_done = listing != NULL;

    if (!listing)
        fd_close(&fd);
    for (const struct dirent *entry; is_done && (entry = readdir(listing));)
        if (entry->d_type != DT_LNK && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            is_done = search_entry(search, folder.fd, entry->d_name, levels);

    int cause = errno;

    if (listing)
        closedir(listing);
    errno = cause;
    return is_done;
}

/* A time of change cannot be set back, so the workload can cause a search and not prevent one. */
static void describe(struct buf *out, const char *folder)
{
    bool is_nodes = strcmp(path_name(folder), "node_modules") == 0;
    CLEANUP(strings_free)
    struct strings found = dir_match(folder, is_nodes ? NODE_CHANGES : ENVIRONMENT_CHANGES);
    struct stat info;

    FOR_EACH (path, found)
        if (stat(*path, &info) == 0)
            buf_format(out, "%" PRIu64 " %" PRIu64 "\n", (uint64_t)info.st_ino,
                       file_state_of(&info).changed_ns);
}

static bool break_in(const char *folder, const char *store, struct error *error)
{
    AUTO_FREE char *parent = path_parent(folder), *notes = mem_format("%s/" NOTES_FOLDER, store);
    AUTO_BUF struct buf now = {0}, noted = {0};
    struct search search = {.top = folder};
    struct folder_id id;
    struct error ignored;

    describe(&now, folder);
    if (!buf_len(&now) || !folder_identify(parent, &id))
        return true;

    AUTO_FREE char *note = mem_format("%s/%s-%.32s", notes, id.text, path_name(folder));

    if (file_read(note, buf_len(&now), &noted, &ignored) &&
        slice_equal(buf_slice(&noted), buf_slice(&now)))
        return true;
    if (!search_entry(&search, AT_FDCWD, folder, SEARCH_PROJECT_LEVELS) && errno != EROFS)
        return error_set(error,
                         "cannot copy the files in %s that are linked to a package store: %s. To "
                         "let the command change them, and the store with them, add --write %s",
                         folder, strerror(errno), shell_word_of(folder).text);

    /* What was noted before the search is kept, so an install that overlaps it causes another. The
     * copying itself does too, which then finds nothing. */
    return file_make_folders(notes, error) && file_replace_unsynced(note, buf_slice(&now), error);
}

bool hard_links_break(const struct file_list *files, const struct view_builder *builder,
                      const struct strings *granted, const char *store, struct error *error)
{
    const char *last = NULL;

    FOR_EACH (file, *files) {
        if (!S_ISDIR(file->state.mode) || (last && path_is_within(file->path, last)) ||
            !name_is_in(package_folders, slice_of(path_name(file->path))) ||
            !view_is_writable(view_at(&builder->view, file->path)))
            continue;
        if (strcmp(path_name(file->path), "node_modules") == 0)
            last = file->path;
        if (!strings_contain(granted, file->path) && !break_in(file->path, store, error))
            return false;
    }
    return true;
}
