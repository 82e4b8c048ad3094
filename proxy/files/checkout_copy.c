#include "files/checkout_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/erase.h"
#include "base/file.h"
#include "base/print.h"
#include "files/checkout_git.h"
#include "project/git.h"
#include "project/host_file.h"
#include "project/restore.h"

#define POINTS "points" /* names, each followed by a NUL */

struct update {
    const struct checkout_copy *copy;
    VEC(const char *) covered; /* the names that have a mount on them, such as the working folder */
    struct strings staged;
    bool is_sparse;
    bool is_doubted; /* the machine has stopped since, and may have lost what was written */

    struct git_index_items kept; /* all that the copy is to hold */
    struct git_index_items added;
    VEC(const char *) removed;
};

static void update_free(struct update *update)
{
    free(update->covered.items);
    strings_free(&update->staged);
    free(update->kept.items);
    free(update->added.items);
    free(update->removed.items);
}

static char *path_in(const struct checkout_copy *copy, const char *name)
{
    return mem_format("%s/%s", copy->files, name);
}

/* It is held until the descriptor is closed. */
static int lock(const char *folder, int how)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, how)) != 0)
        fd_close(&fd);
    return fd;
}

static struct file_state state_in(const struct checkout_copy *copy, const char *name)
{
    AUTO_FREE char *path = path_in(copy, name);

    return host_file_state(path);
}

/* Removing a folder would take a mount from under any run that has one there. */
static void remove_name(const struct checkout_copy *copy, const char *name, bool with_folders)
{
    AUTO_FREE char *path = path_in(copy, name);

    if (with_folders || !S_ISDIR(host_file_state(path).mode))
        (void)!restore_bytes(path, 0, S(""));
    for (char *slash; with_folders && (slash = strrchr(path, '/')) > path + strlen(copy->files);) {
        *slash = '\0';
        if (!S_ISDIR(host_file_state(path).mode) || rmdir(path) != 0)
            break;
    }
}

static void load(const struct checkout_copy *copy, struct git_index *index)
{
    git_index_load(index, copy->folder, copy->project->repository);
}

/* While no run shows it. With no list, nothing is known of what it holds. */
static void tidy(const struct checkout_copy *copy)
{
    CLEANUP(git_index_free) struct git_index held = {0};
    AUTO_FREE char *list = mem_format("%s/index", copy->folder);
    AUTO_FREE char *path = mem_format("%s/" POINTS, copy->folder);
    AUTO_BUF struct buf points = {0};
    struct error ignored;

    if (file_is_absent(list))
        (void)!erase_tree(copy->files, &ignored);
    if (!git_read("", path, GIT_INDEX_MAX, &points))
        return;
    load(copy, &held);
    for (struct slice rest = buf_slice(&points), name; slice_split(&rest, '\0', &name);)
        if (!git_index_has(&held, name.ptr))
            remove_name(copy, name.ptr, true);
    unlink(path);
}

/* That of a worktree which has gone would otherwise stay for ever. */
static bool remove_if_idle(UNUSED void *context, const char *folder, const char *name,
                           UNUSED unsigned char type)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name), *files = mem_format("%s/files", path);
    AUTO_CLOSE int whole = lock(path, LOCK_EX | LOCK_NB), unshown = lock(files, LOCK_EX | LOCK_NB);
    struct error ignored;
    struct stat info;

    if (unshown >= 0 && fstat(whole, &info) == 0 &&
        time(NULL) - info.st_mtime > (time_t)CHECKOUT_IDLE_DAYS * 24 * 60 * 60)
        (void)!erase_tree(path, &ignored);
    return false;
}

bool checkout_copy_open(struct checkout_copy *copy, const struct project *project,
                        struct error *error)
{
    AUTO_FREE char *all = mem_format("%s/checkouts", project->store);

    *copy =
        (struct checkout_copy){project, mem_format("%s/%s", all, project->top_id.text), .fd = -1};
    copy->files = mem_format("%s/files", copy->folder);
    if (!file_make_folders(copy->files, error))
        return false;

    AUTO_CLOSE int whole = lock(copy->folder, LOCK_EX);
    int unshown = lock(copy->files, LOCK_EX | LOCK_NB);

    futimens(whole, NULL);
    dir_walk(all, 1, remove_if_idle, NULL);
    if (unshown >= 0)
        tidy(copy);
    fd_close(&unshown);
    return file_make_folders(copy->files, error) &&
           ((copy->fd = lock(copy->files, LOCK_SH)) >= 0 ||
            error_errno(error, "cannot lock %s", copy->files));
}

void checkout_copy_close(struct checkout_copy *copy)
{
    if (copy->folder)
        fd_close(&copy->fd);
    free(copy->folder);
    free(copy->files);
    *copy = (struct checkout_copy){0};
}

static void list_covered(struct update *update, const struct view *view)
{
    const struct project *project = update->copy->project;

    FOR_EACH (entry, *view) {
        AUTO_FREE char *folder = path_parent(entry->path);

        if ((view_is_hosts(entry) || entry->kind == VIEW_MASK) &&
            path_is_within(folder, project->top) && !path_is_within(folder, project->cwd))
            VEC_PUSH(update->covered, entry->path + strlen(project->top) + 1);
    }
}

/* Replacing such a file, or one in the way to it, would undo the mount. */
static bool is_covered(const struct update *update, const char *name)
{
    FOR_EACH (covered, update->covered)
        if (path_is_within(name, *covered) || path_is_within(*covered, name))
            return true;
    return false;
}

/* A file that is in conflict, or only staged, has no committed content to show. It gets an empty
 * id, and a copy that cannot be read, so that `git add -A` fails and does not replace it. */
static struct git_index_item take_wanted(const struct update *update, const struct git_index *index,
                                         size_t *next)
{
    static const char no_id[GIT_SHA256_SIZE];

    while (*next < index->entries.count) {
        struct git_index_item item = git_index_item(index, (*next)++);

        if ((item.is_skipped && update->is_sparse) || is_covered(update, item.name))
            continue;
        while (*next < index->entries.count &&
               !strcmp(git_index_item(index, *next).name, item.name))
            ++*next;
        if (item.stage ||
            (item.mode != GIT_MODE_GITLINK && strings_search(&update->staged, item.name)))
            return (struct git_index_item){item.name, {no_id, item.id.len}, S_IFREG, .stage = 1};
        return item;
    }
    return (struct git_index_item){0};
}

static bool is_current(const struct update *update, const struct git_index_item *held,
                       const struct git_index_item *wanted)
{
    return held->mode == wanted->mode && slice_equal(held->id, wanted->id) &&
           (!update->is_doubted || !S_ISREG(held->mode) ||
            (uint32_t)state_in(update->copy, held->name).size == held->size);
}

/* Both lists are sorted. What is covered is left to the runs that see it. */
static void compare(struct update *update, const struct git_index *index,
                    const struct git_index *held)
{
    size_t next_wanted = 0, next_held = 0;
    struct git_index_item wanted = take_wanted(update, index, &next_wanted);

    while (wanted.name || next_held < held->entries.count) {
        struct git_index_item old = git_index_item(held, next_held);
        int order = !old.name ? 1 : !wanted.name ? -1 : strcmp(old.name, wanted.name);

        if (order < 0 ? is_covered(update, old.name)
                      : order == 0 && is_current(update, &old, &wanted)) {
            VEC_PUSH(update->kept, old);
        } else if (order < 0) {
            VEC_PUSH(update->removed, old.name);
        } else {
            VEC_PUSH(update->added, wanted);
        }
        next_held += order <= 0;
        if (order >= 0)
            wanted = take_wanted(update, index, &next_wanted);
    }
}

static bool has_room(const struct update *update, struct error *error)
{
    struct statvfs disk;
    uint64_t size = 0;

    FOR_EACH (item, update->added)
        size += item->size;
    return fstatvfs(update->copy->fd, &disk) != 0 || size <= disk.f_bavail * disk.f_frsize / 2 ||
           error_set(error, "a copy would take over half of the disk's free space");
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(((const struct git_index_item *)a)->name,
                  ((const struct git_index_item *)b)->name);
}

/* One whose object is missing stays out of the list, and so is tried again. */
static void note_added(struct update *update)
{
    FOR_EACH (item, update->added) {
        AUTO_FREE char *path = path_in(update->copy, item->name);

        if (item->stage)
            (void)!restore_bytes(path, S_IFREG, S(""));

        struct file_state state = host_file_state(path);

        item->size = (uint32_t)state.size;
        if (state.mode)
            VEC_PUSH(update->kept, *item);
    }
    VEC_SORT(update->kept, compare_items);
}

/* The list is away meanwhile, so that a kill leaves none that is wrong. */
static bool apply(struct update *update, const struct view *view, struct error *error)
{
    const struct checkout_copy *copy = update->copy;
    AUTO_FREE char *list = mem_format("%s/index", copy->folder);
    AUTO_BUF struct buf bytes = {0};

    if (!has_room(update, error))
        return false;
    if (update->added.count > CHECKOUT_QUIET_FILES)
        print_line(PRINT_NOTICE, "copying %zu committed files of %s, which later runs will reuse",
                   update->added.count, copy->project->top);
    unlink(list);
    FOR_EACH (name, update->removed)
        remove_name(copy, *name, false);
    if (update->added.count && !checkout_git_write(copy, &update->added, view, error))
        return false;
    note_added(update);
    git_index_write(&bytes, &update->kept, git_id_size(copy->project->repository));
    return file_replace_unsynced(list, buf_slice(&bytes), error);
}

/* git goes by the size in its index, unless that is 0. */
static void list_untrue(const struct update *update, const struct git_index *index,
                        struct checkout_untrue *untrue)
{
    size_t next = 0, at = 0;

    for (struct git_index_item item; (item = take_wanted(update, index, &next)).name;) {
        while (at < update->kept.count && strcmp(update->kept.items[at].name, item.name) < 0)
            at++;

        bool is_held = at < update->kept.count && !strcmp(update->kept.items[at].name, item.name);

        if (item.stage)
            strings_add(&untrue->withheld, item.name);
        else if (item.mode != GIT_MODE_GITLINK &&
                 (!is_held || (item.size && item.size != update->kept.items[at].size)))
            strings_add(&untrue->unlike, item.name);
    }
}

static bool is_from_before_boot(const char *folder)
{
    AUTO_FREE char *list = mem_format("%s/index", folder);
    struct timespec up;

    clock_gettime(CLOCK_BOOTTIME, &up);
    return (time_t)(host_file_state(list).modified_ns / 1000000000) <= time(NULL) - up.tv_sec;
}

bool checkout_copy_update(const struct checkout_copy *copy, const struct git_index *index,
                          const char *commit, const struct view *view,
                          struct checkout_untrue *untrue, struct error *error)
{
    const struct project *project = copy->project;
    AUTO_CLOSE int whole = lock(copy->folder, LOCK_EX);
    AUTO_FREE char *patterns = mem_format("%s/info/sparse-checkout", project->git_folder);
    CLEANUP(git_index_free) struct git_index held = {0};
    CLEANUP(update_free)
    struct update update = {copy, .is_sparse = !file_is_absent(patterns),
                            .is_doubted = is_from_before_boot(copy->folder)};

    if (whole < 0)
        return error_errno(error, "cannot lock %s", copy->folder);
    if (commit && !checkout_git_list_staged(copy, index, commit, view, &update.staged, error))
        return false;
    list_covered(&update, view);
    load(copy, &held);
    compare(&update, index, &held);
    if ((update.added.count || update.removed.count || update.is_doubted) &&
        !apply(&update, view, error))
        return false;
    list_untrue(&update, index, untrue);
    return true;
}

void checkout_untrue_free(struct checkout_untrue *untrue)
{
    strings_free(&untrue->unlike);
    strings_free(&untrue->withheld);
}

bool checkout_copy_shows(const struct checkout_copy *copy, const struct view *view,
                         const char *path)
{
    const struct view_entry *entry = view_at(view, path);

    return view_is_substitute(entry) && strcmp(entry->path, copy->project->top) == 0;
}

bool checkout_copy_set_mode(const struct checkout_copy *copy, const char *name, mode_t mode)
{
    AUTO_FREE char *path = path_in(copy, name);
    mode_t now = host_file_state(path).mode;

    return S_ISREG(now) &&
           ((now & S_IRWXU) == (mode & S_IRWXU) || chmod(path, mode & ACCESSPERMS) == 0);
}

static bool note_point(const struct checkout_copy *copy, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/" POINTS, copy->folder);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    return fd >= 0 && fd_write_all(fd, (struct slice){name, strlen(name) + 1});
}

/* Those of the working folder and of .git are needed again and again, and stay. */
bool checkout_copy_add_point(const struct checkout_copy *copy, const struct view_entry *entry,
                             struct error *error)
{
    const char *name = entry->path + strlen(copy->project->top) + 1;
    AUTO_FREE char *path = path_in(copy, name);
    bool stays = strcmp(entry->path, copy->project->cwd) == 0 || strcmp(name, ".git") == 0;
    mode_t mode = entry->kind == VIEW_LINK                     ? S_IFLNK
                  : S_ISDIR(host_file_state(entry->path).mode) ? S_IFDIR | 0755
                                                               : S_IFREG | 0644;

    if ((host_file_state(path).mode & S_IFMT) == (mode & S_IFMT))
        return true;
    return ((stays || note_point(copy, name)) &&
            restore_bytes(path, mode, S_ISLNK(mode) ? slice_of(entry->source) : S(""))) ||
           error_errno(error, "cannot make a place for %s in %s", entry->path, copy->files);
}
