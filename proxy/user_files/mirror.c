#include "user_files/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pack.h"
#include "base/path.h"
#include "home/file_access.h"
#include "home/initial_files.h"

#define LIST    "copies"
#define MOUNTED "mounted"

struct copy {
    struct hash_table_entry entry;
    uint64_t original, written; /* stamps */
    bool is_kept;
    char *name;
};

static uint64_t mix(uint64_t stamp, uint64_t value)
{
    stamp = (stamp ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return stamp ^ stamp >> 32;
}

/* This much survives the move of a home to another disk. */
static uint64_t stamp_of_copy(const struct stat *info)
{
    return mix(mix(mix(1, (uint64_t)info->st_size), (uint64_t)info->st_mtim.tv_sec),
               (uint64_t)info->st_mtim.tv_nsec);
}

uint64_t mirror_stamp_of_file(const struct stat *info)
{
    return mix(mix(mix(stamp_of_copy(info), info->st_ino), (uint64_t)info->st_ctim.tv_sec),
               (uint64_t)info->st_ctim.tv_nsec);
}

uint64_t mirror_stamp_of_text(struct slice text)
{
    uint64_t stamp = mix(1, text.len);

    while (text.len)
        stamp = mix(stamp, slice_big_endian(slice_take(&text, sizeof(stamp))));
    return stamp;
}

static struct copy *find(const struct mirror *mirror, const char *name)
{
    struct hash_table_entry *entry =
        hash_table_find(&mirror->copies, (struct slice){name, strlen(name)});

    return entry ? CONTAINER_OF(entry, struct copy, entry) : NULL;
}

static struct copy *find_or_add(struct mirror *mirror, const char *name)
{
    struct copy *copy = find(mirror, name);

    if (!copy) {
        copy = NEW(struct copy);
        copy->name = mem_strdup(name);
        hash_table_add(&mirror->copies, &copy->entry, slice_of(copy->name));
    }
    return copy;
}

static void forget(struct mirror *mirror, struct copy *copy)
{
    hash_table_remove(&mirror->copies, &copy->entry);
    free(copy->name);
    free(copy);
}

/* Without the list, each copy is merely compared with its original. */
static void read_list(struct mirror *mirror)
{
    AUTO_FREE char *path = mem_format("%s/" LIST, mirror->home->records);
    AUTO_BUF struct buf bytes = {0};
    struct error ignored;

    if (!file_read(path, SIZE_MAX, &bytes, &ignored))
        return;
    for (struct unpacker in = {.rest = buf_slice(&bytes)}; in.rest.len && !in.has_failed;) {
        uint64_t original = unpack_number(&in), written = unpack_number(&in);
        AUTO_FREE char *name = unpack_string(&in, false);

        if (!in.has_failed) {
            struct copy *copy = find_or_add(mirror, name);

            copy->original = original;
            copy->written = written;
        }
    }
}

bool mirror_open(struct mirror *mirror, const struct home *home, struct error *error)
{
    *mirror = (struct mirror){.home = home, .mounted.fd = -1, .folder_fd = -1};
    mirror->mounted.folder = mem_format("%s/" MOUNTED, home->records);
    read_list(mirror);
    return file_make_folders(mirror->mounted.folder, error) &&
           ((mirror->mounted.fd = open(mirror->mounted.folder, O_PATH | O_CLOEXEC)) >= 0 ||
            error_errno(error, "cannot open %s", mirror->mounted.folder));
}

/* The folder that holds the copy, and in `name` its name there. */
static const struct home *place_of(const struct mirror *mirror, const char **name)
{
    if (**name != '/')
        return mirror->home;
    ++*name;
    return &mirror->mounted;
}

static bool examine(struct mirror *mirror, const char *name, struct stat *info)
{
    const char *slash = strrchr(name, '/');
    struct slice folder = {name, slash ? (size_t)(slash + 1 - name) : 0};

    if (mirror->folder_fd < 0 || strlen(mirror->folder) != folder.len ||
        memcmp(mirror->folder, name, folder.len) != 0) {
        free(mirror->folder);
        fd_close(&mirror->folder_fd);

        const char *within = mirror->folder = slice_dup(folder);
        const struct home *place = place_of(mirror, &within);

        mirror->folder_fd = path_open_beneath(place->fd, *within ? within : ".", O_PATH);
    }
    return fstatat(mirror->folder_fd, name + folder.len, info, AT_SYMLINK_NOFOLLOW) == 0;
}

bool mirror_has(const struct mirror *mirror, const char *name)
{
    const struct copy *copy = find(mirror, name);

    return copy && copy->is_kept;
}

bool mirror_keep(struct mirror *mirror, const char *name, uint64_t stamp)
{
    struct copy *copy = find(mirror, name);
    struct stat info;

    if (copy && !copy->is_kept && copy->original == stamp && examine(mirror, name, &info)) {
        copy->is_kept = true;
        mirror->kept++;
    }
    return copy && copy->is_kept;
}

static bool is_dispensable(const struct copy *copy, const struct stat *info)
{
    return stamp_of_copy(info) == copy->written || (S_ISREG(info->st_mode) && !info->st_size);
}

static bool holds(const struct home *place, const char *name, struct slice content)
{
    AUTO_BUF struct buf text = {0};

    return home_access_read(place, name, content.len, &text) &&
           slice_equal(buf_slice(&text), content);
}

bool mirror_write(struct mirror *mirror, const char *name, uint64_t stamp, mode_t mode,
                  struct slice content, struct error *error)
{
    struct copy *copy = find_or_add(mirror, name);
    const struct home *place = place_of(mirror, &name);
    AUTO_FREE char *target = S_ISLNK(mode) ? slice_dup(content) : NULL;
    struct stat info;

    if (examine(mirror, copy->name, &info) && !is_dispensable(copy, &info) &&
        !(target ? home_access_leads_to(place, name, target) : holds(place, name, content)) &&
        !home_access_set_aside(place, name, HOME_FILE_OWN_SUFFIX, error))
        return false;
    if (!(target ? home_access_link(place, name, target, error)
                 : home_access_write_as(place, name, content, (mode & S_IXUSR) | 0600, error)))
        return false;
    copy->original = stamp;
    copy->written = examine(mirror, copy->name, &info) ? stamp_of_copy(&info) : 0;
    copy->is_kept = mirror->has_changed = true;
    mirror->kept++;
    return true;
}

void mirror_add_mount_point(struct mirror *mirror, const char *name)
{
    mirror->has_changed |= !find(mirror, name);
    find_or_add(mirror, name)->is_kept = true;
}

static bool is_matched(const struct strings *patterns, const char *name)
{
    FOR_EACH (pattern, *patterns)
        if (path_is_within(name, *pattern) ||
            fnmatch(*pattern, name, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

static bool remove_copy(struct mirror *mirror, const struct copy *copy, struct error *error)
{
    const char *name = copy->name;
    const struct home *place = place_of(mirror, &name);
    struct stat info;

    fd_close(&mirror->folder_fd); /* the last removal may have taken its folder too */
    if (!examine(mirror, copy->name, &info))
        return true;
    if (!S_ISDIR(info.st_mode) && !is_dispensable(copy, &info))
        return home_access_set_aside(place, name, HOME_FILE_OWN_SUFFIX, error);
    home_access_remove(place, name);
    return true;
}

bool mirror_finish(struct mirror *mirror, const struct strings *patterns, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/" LIST, mirror->home->records);
    AUTO_BUF struct buf list = {0};

    for (struct hash_table_entry *entry = mirror->copies.oldest, *next; entry; entry = next) {
        struct copy *copy = CONTAINER_OF(entry, struct copy, entry);

        next = entry->newer;
        if (copy->is_kept || !is_matched(patterns, copy->name)) {
            pack_number(&list, copy->original);
            pack_number(&list, copy->written);
            pack_string(&list, copy->name);
        } else if (remove_copy(mirror, copy, error)) {
            mirror->has_changed = true;
        } else {
            return false;
        }
    }
    return !mirror->has_changed || file_replace_unsynced(path, buf_slice(&list), error);
}

void mirror_close(struct mirror *mirror)
{
    while (mirror->copies.oldest)
        forget(mirror, CONTAINER_OF(mirror->copies.oldest, struct copy, entry));
    hash_table_free(&mirror->copies);
    home_free(&mirror->mounted);
    free(mirror->folder);
    fd_close(&mirror->folder_fd);
}
