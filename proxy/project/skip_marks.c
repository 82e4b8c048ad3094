#include "project/skip_marks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/print.h"
#include "project/git.h"
#include "project/git_index.h"
#include "project/host_file.h"

#define LIST "skip-marks" /* names, each followed by a NUL */
#define LOCK "index.lock"

/* The index keeps its time, by which git tells which entries are too recent to be believed. */
static bool write_index(int lock, const char *git_folder, const char *repository,
                        const struct strings *names, bool is_skipped)
{
    CLEANUP(git_index_free) struct git_index index = {.id_size = git_id_size(repository)};
    AUTO_FREE char *path = mem_format("%s/index", git_folder);
    AUTO_CLOSE int fd = host_file_open(path);
    AUTO_BUF struct buf fresh = {0};
    struct stat info;

    if (fd < 0 || fstat(fd, &info) != 0 || !fd_read_all(fd, GIT_INDEX_MAX, &index.bytes))
        return false;
    git_index_parse(&index);
    errno = ENOTSUP;
    if (!index.is_whole)
        return false;
    git_index_write_skipping(&fresh, &index, names, is_skipped);
    return fd_write_all(lock, buf_slice(&fresh)) && fchmod(lock, info.st_mode & ACCESSPERMS) == 0 &&
           futimens(lock, (struct timespec[]){info.st_atim, info.st_mtim}) == 0 &&
           fdatasync(lock) == 0;
}

/* By git's own way of locking. */
static bool change(const char *git_folder, const char *repository, const struct strings *names,
                   bool is_skipped)
{
    CLEANUP(host_folder_close) struct host_folder folder = HOST_FOLDER_CLOSED;
    AUTO_FREE char *path = mem_format("%s/" LOCK, git_folder);
    AUTO_CLOSE int lock =
        host_folder_open_parent(&folder, path, false)
            ? openat(folder.fd, LOCK, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
            : -1;

    if (lock < 0)
        return false;
    if (write_index(lock, git_folder, repository, names, is_skipped) &&
        renameat(folder.fd, LOCK, folder.fd, "index") == 0)
        return true;

    int cause = errno;

    unlinkat(folder.fd, LOCK, 0);
    errno = cause;
    return false;
}

static bool change_patiently(const char *git_folder, const char *repository,
                             const struct strings *names, bool is_skipped)
{
    for (unsigned waited_ms = 0; !change(git_folder, repository, names, is_skipped);
         waited_ms += SPAWN_CHECK_MS) {
        if (errno != EEXIST || waited_ms >= GIT_LOCK_WAIT_MS)
            return false;
        poll(NULL, 0, SPAWN_CHECK_MS);
    }
    return true;
}

static bool read_list(const char *folder, struct strings *names)
{
    AUTO_BUF struct buf list = {0};

    if (!git_read(folder, LIST, GIT_INDEX_MAX, &list))
        return errno == ENOENT;
    for (struct slice rest = buf_slice(&list), name; slice_split(&rest, '\0', &name);)
        strings_add(names, name.ptr);
    strings_sort(names);
    return true;
}

static bool add_to_list(const char *folder, const struct strings *names)
{
    CLEANUP(strings_free) struct strings known = {0};
    AUTO_FREE char *path = mem_format("%s/" LIST, folder);
    AUTO_BUF struct buf added = {0};

    if (!read_list(folder, &known))
        return false;
    FOR_EACH (name, *names)
        if (!strings_search(&known, *name))
            buf_add(&added, (struct slice){*name, strlen(*name) + 1});

    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    return fd >= 0 && fd_write_all(fd, buf_slice(&added)) && fdatasync(fd) == 0;
}

bool skip_marks_set(const char *run_folder, const struct project *project,
                    const struct strings *names)
{
    return !names->count ||
           (add_to_list(run_folder, names) && add_to_list(project->store, names) &&
            change_patiently(project->git_folder, project->repository, names, true));
}

bool skip_marks_unset(const char *git_folder, const char *repository, const struct strings *names)
{
    return !names->count || change_patiently(git_folder, repository, names, false) ||
           errno == ENOENT;
}

void skip_marks_clear(const char *run_folder, const char *git_folder, const char *repository)
{
    CLEANUP(strings_free) struct strings names = {0};

    if (git_folder && read_list(run_folder, &names) &&
        !skip_marks_unset(git_folder, repository, &names))
        print_line(PRINT_ERROR,
                   "cannot change git's index (%m), so git still overlooks %s%s; 'git ls-files -t' "
                   "marks such files S, and 'git update-index --no-skip-worktree' mends them",
                   names.items[0], names.count > 1 ? " and others" : "");
}

void skip_marks_list_cleared(const char *store_folder, const char *git_folder,
                             const char *repository, struct strings *names)
{
    CLEANUP(strings_free) struct strings known = {0};
    CLEANUP(git_index_free) struct git_index index = {0};

    if (read_list(store_folder, &known) && known.count)
        git_index_load(&index, git_folder, repository);
    FOR_EACH (name, known) {
        struct git_index_item item = git_index_item(&index, git_index_seek(&index, *name));

        if (!item.is_skipped || strcmp(item.name, *name) != 0)
            strings_add(names, *name);
    }
}
