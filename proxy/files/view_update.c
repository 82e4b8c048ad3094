#include "files/view_update.h"

#include "base/bounds.h"
#include "base/print.h"
#include "files/remask.h"
#include "files/repository.h"
#include "project/git_folder.h"
#include "project/host_file.h"

void view_update_prepare(struct view_update *view_update, pid_t init, int calls)
{
    view_update->watch = FOLDER_WATCH_CLOSED;
    view_update->own = (struct own_files){
        .init = init, .calls = calls, .judged = &view_update->judged, .start_ns = file_time_now()};
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;

    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static bool should_watch(const struct file *file)
{
    return S_ISDIR(file->state.mode) && !(file->state.flags & (FILE_IN_GIT | FILE_IN_IGNORED)) &&
           strcmp(path_name(file->path), "node_modules") != 0;
}

/* What has changed in a folder since the scan is added to `paths`. */
static void watch_scanned(struct view_update *view_update, const struct file *folder,
                          struct strings *paths)
{
    if (!folder_watch_add(&view_update->watch, folder->path))
        return;

    struct file_state now = host_file_state(folder->path);

    if (!file_is_untouched(&folder->state, &now))
        folder_list(folder->path, paths);
}

static void watch_folders_above(struct view_update *view_update, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    if (view_is_hosts(view_at(&view_update->builder->view, folder)) &&
        folder_watch_add(&view_update->watch, folder))
        watch_folders_above(view_update, folder);
}

/* One that has been replaced since it was mounted is noted by its old inode, and so counts as
 * saved.
 */
static void note_mounted(struct view_update *view_update, const struct area *mount)
{
    struct file_state state = host_file_state(mount->path);

    if (file_list_find(&view_update->judged, mount->path) || !S_ISREG(state.mode))
        return;
    if (!area_is_in_place(mount))
        state = (struct file_state){.inode = mount->state.inode, .mode = state.mode};
    file_list_put(&view_update->judged, mount->path, state);
}

/* First the folders of what is protected already, and then the others, nearest first. */
static void begin(struct view_update *view_update, struct strings *paths)
{
    const struct snapshot *snapshot = &view_update->protection->snapshot;
    bool has_deeper = true;

    FOR_EACH (file, view_update->builder->masks)
        watch_folders_above(view_update, file->path);
    FOR_EACH (mount, snapshot->record.mounts)
        watch_folders_above(view_update, mount->path);
    FOR_EACH (file, snapshot->latest.files)
        if (file->state.flags & FILE_SECRET)
            file_list_put(&view_update->judged, file->path, file->state);
    FOR_EACH (mount, snapshot->record.mounts)
        note_mounted(view_update, mount);
    for (size_t depth = 1; has_deeper && view_update->watch.count < WATCHED_FOLDERS_MAX; depth++) {
        has_deeper = false;
        FOR_EACH (file, snapshot->latest.files) {
            size_t own = should_watch(file) ? depth_of(file->path) : 0;

            has_deeper |= own > depth;
            if (own == depth)
                watch_scanned(view_update, file, paths);
        }
    }
}

/* Whether the workload sees the host's own file at `path`, unless something is mounted just there.
 */
static bool is_in_view(const struct view_update *view_update, const char *path)
{
    const struct record *record = &view_update->protection->snapshot.record;
    const struct area *granted = areas_at(&record->areas, path);
    const struct area *mount = areas_at(&record->mounts, path);

    return granted && granted->state.kind != AREA_HIDDEN &&
           (!mount || strcmp(mount->path, path) == 0 || mount->state.kind < AREA_HIDDEN ||
            !area_is_in_place(mount));
}

static bool is_new_folder_to_watch(const char *path)
{
    return !strstr(path, "/.git/") && !slice_ends(slice_of(path), S("/.git")) &&
           !strstr(path, "/node_modules");
}

static bool examine(struct view_update *view_update, struct strings *paths, struct error *error)
{
    const struct secrets *secrets = &view_update->protection->secrets;

    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        bool is_denied = denials_match(view_update->denials, path);

        if (!is_in_view(view_update, path))
            continue;
        if (is_denied || secrets_kind(secrets, path) ||
            file_list_find(&view_update->judged, path)) {
            if (!remask_file(view_update, path, is_denied, error))
                return false;
        }
        if (!is_denied && is_new_folder_to_watch(path) && S_ISDIR(host_file_state(path).mode) &&
            folder_watch_add(&view_update->watch, path))
            folder_list(path, paths);
    }
    return true;
}

static bool protect_repository(struct view_update *view_update, struct error *error)
{
    const struct record *record = &view_update->protection->snapshot.record;
    CLEANUP(strings_free) struct strings records = {0};

    if (!record->repository || !(record->facts.flags & RECORD_HOLDS_GIT))
        return true;
    remask_common_folder(view_update);
    git_list_worktree_records(record->repository, &records);
    FOR_EACH (folder, records) {
        if (!record_can_write(record, *folder))
            continue;
        watch_folders_above(view_update, *folder);
        folder_watch_add(&view_update->watch, *folder);
        if (repository_is_others_record(view_update->builder, *folder) &&
            !remask_worktree_record(view_update, *folder, error))
            return false;
    }
    return true;
}

bool view_update_turn(struct view_update *view_update, bool is_due, struct error *error)
{
    CLEANUP(strings_free) struct strings paths = {0};
    uint64_t now_ns = file_time_now();

    if (!view_update->has_begun)
        begin(view_update, &paths);
    view_update->has_begun = true;
    own_files_receive(&view_update->own);
    folder_watch_take(&view_update->watch, &paths);

    /* These do not depend on the watch, of which the user may have run out. */
    FOR_EACH (file, view_update->judged)
        if (is_due)
            strings_add(&paths, file->path);
    FOR_EACH (file, view_update->builder->masks)
        if (!mask_watch_holds(file) && !remask_replaced(view_update, file, error))
            return false;
    if (!examine(view_update, &paths, error) || !protect_repository(view_update, error))
        return false;
    view_update->has_open_calls =
        own_files_settle(&view_update->own, is_due ? NULL : &paths, now_ns);
    return true;
}

void view_update_free(struct view_update *view_update)
{
    folder_watch_close(&view_update->watch);
    own_files_free(&view_update->own);
    file_list_free(&view_update->judged);
    strings_free(&view_update->exposed);
    strings_free(&view_update->unattributed);
    strings_free(&view_update->shown);
}
