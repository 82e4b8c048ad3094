#include "project/finish.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "project/compare.h"
#include "project/describe.h"
#include "project/hold.h"
#include "project/host_file.h"
#include "project/retention.h"
#include "project/scan.h"
#include "project/skip_marks.h"
#include "project/worktrees.h"

/* An earlier try may have been killed after it had put some files back. */
static void keep_earlier_try(struct record *result, const char *path)
{
    AUTO_RECORD struct record earlier;
    size_t kept = 0;

    if (!record_load(&earlier, path, NULL))
        return;
    FOR_EACH (change, earlier.held) {
        if (changes_find(&result->held, change->path))
            free(change->path);
        else
            earlier.held.items[kept++] = *change;
    }
    earlier.held.count = kept;
    FOR_EACH (change, earlier.held)
        changes_add(&result->held, change->path, change->before, change->after);
    changes_sort(&result->held);
}

/* Once no ref leads to a commit, the user's own `git gc` may remove it. */
static void keep_objects(struct record *result, const struct file_list *before)
{
    AUTO_FREE char *objects =
        mem_format("%s/objects", result->repository ? result->repository : "");
    bool has_moved_ref = false;

    FOR_EACH (change, result->changes)
        has_moved_ref |= change->after.flags & FILE_REF && change->before.mode;
    for (size_t i = file_list_seek(before, objects);
         has_moved_ref && i < before->count && path_is_within(before->items[i].path, objects); i++)
        if (before->items[i].state.pack && !strstr(before->items[i].path, "/objects/info/") &&
            !strstr(before->items[i].path, "multi-pack-index"))
            VEC_PUSH(result->files,
                     (struct file){mem_strdup(before->items[i].path), before->items[i].state});
}

static bool write_record(struct store *store, struct record *result, const char *path)
{
    bool is_durable = result->held.count > 0;
    struct error error;

    if (is_durable && !packs_sync(&store->packs))
        error_errno(&error, "cannot write in %s", store->packs.folder);
    else if (record_save(result, path, is_durable, &error))
        return true;
    print_line(PRINT_ERROR, "this run's changes cannot be recorded, so it cannot be undone: %s",
               error.text);
    return false;
}

static void keep_copies(const struct store *store, const char *folder, const struct record *run)
{
    AUTO_FREE char *copies = mem_format("%s/" RUN_COPIES, folder);
    AUTO_FREE char *kept = mem_format("%s/unsaved-%s", store->folder, run->id);

    if (rename(copies, kept) == 0)
        print_line(PRINT_ERROR, "some held changes cannot be saved; the command's copies are in %s",
                   kept);
    else
        print_line(PRINT_ERROR, "some held changes cannot be saved, and are lost: %m");
}

static void update_latest(struct store *store, struct record *start, struct file_list *after)
{
    AUTO_FREE char *path = store_latest_path(store, start);
    struct file_list before = start->files;
    struct error ignored;

    if (file_lists_equal(&before, after))
        return;
    start->files = *after;
    *after = before;
    if (!record_save(start, path, false, &ignored))
        print_line(PRINT_DETAIL, "%s", ignored.text);
}

char *finish_run(struct store *store, const char *folder, const struct record *run,
                 struct record *start)
{
    hold_deliver_exceptions(store, folder, run);
    skip_marks_clear(folder, run->git_folder, run->repository);

    CLEANUP(file_list_free) struct file_list after = scan_areas(run, &start->files, SCAN_AFTER_RUN);
    AUTO_RUNNINGS struct runnings others = runnings_list(store->state_folder, NULL);
    AUTO_RECORD struct record result = record_like(run);
    CLEANUP(hold_free)
    struct hold hold = {.store = store,
                        .folder = folder,
                        .run = run,
                        .files = &after,
                        .others = &others,
                        .held = &result.held};
    AUTO_FREE char *path = NULL;

    hold_collect(&hold);
    if (start->files.count)
        result.changes = compare_scans(run, &start->files, &after, &hold.withheld, &store->packs);
    worktrees_restore_branches(run, &result.changes);
    if (result.held.count || changes_matter(&result.changes)) {
        path = store_run_path(store, run->id);
        keep_earlier_try(&result, path);
        keep_objects(&result, &start->files);
        result.facts.flags |= result.held.count ? RECORD_HAD_HELD : 0;
        if (!write_record(store, &result, path))
            free(STEAL(path));
    }
    hold_revert(&hold, path != NULL);
    hold_break_links(run, &hold.present);
    hold_break_links(run, &after);
    if (hold.has_unsaved_copies || (result.held.count && !path && run->copies.count))
        keep_copies(store, folder, run);
    if (hold.left_to_others)
        print_line(PRINT_ERROR,
                   "%zu changed files that are to be held stay until the other run here ends",
                   hold.left_to_others);
    update_latest(store, start, &after);
    running_remove(folder);
    retention_apply(store, path || store->packs.has_grown || run->facts.flags & RECORD_ADDED_PACKS);
    return STEAL(path);
}

/* While a run lives, a file that is replaced under its mount is noted at once. So one that is not
 * in place has been replaced since the kill, by the user. */
static void trust_replaced_files(struct record *run)
{
    FOR_EACH (mount, run->mounts)
        if (S_ISREG(host_file_state(mount->path).mode))
            area_renew(mount);
}

static void finish_killed(const char *state_folder, const struct running *killed,
                          const struct project *project)
{
    AUTO_FREE char *folder = mem_format("%s/projects/%s", state_folder, killed->record.store);
    AUTO_FREE char *record = mem_format("%s/" RUN_RECORD, killed->folder);
    AUTO_FREE char *files = mem_format("%s/" RUN_FILES, killed->folder);
    AUTO_STORE struct store store = STORE_CLOSED;
    AUTO_RECORD struct record run = {0}, start = {0};
    struct error error;

    if (!file_make_folders(folder, &error) || !store_open(&store, folder, &error)) {
        print_line(PRINT_ERROR, "cannot finish a run that was killed: %s", error.text);
        return;
    }

    /* Another keymoat may have been first. */
    if (!record_load(&run, record, project))
        return;
    if (!record_load(&start, files, project)) {
        record_free(&start);
        start = record_like(&run);
    }
    run.facts.flags |= RECORD_WAS_KILLED;
    trust_replaced_files(&run);

    AUTO_FREE char *path = finish_run(&store, killed->folder, &run, &start);
    AUTO_RECORD struct record result = {0};

    if (path && record_load(&result, path, project) && result.held.count) {
        print_line(PRINT_ERROR, "run %s was killed, and its held files have only now been put back",
                   run.id);
        describe_held(&result);
    }
}

void finish_killed_runs(const char *state_folder)
{
    CLEANUP(project_free) struct project project = {0};
    AUTO_RUNNINGS struct runnings runnings = runnings_list(state_folder, NULL);
    struct error ignored;

    if (!runnings.count || !project_find(&project, state_folder, &ignored))
        return;
    runnings_free(&runnings);
    runnings = runnings_list(state_folder, &project);
    FOR_EACH (running, runnings)
        if (!running->is_live && running_concerns(running, &project) &&
            record_is_in_place(&running->record))
            finish_killed(state_folder, running, &project);
}
