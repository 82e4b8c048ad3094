#include "project/undo.h"

#include <errno.h>

#include "base/bounds.h"
#include "base/path.h"
#include "base/print.h"
#include "project/git_index.h"
#include "project/git_objects.h"
#include "project/git_refs.h"
#include "project/host_file.h"
#include "project/restore.h"
#include "project/skip_marks.h"
#include "project/worktrees.h"

struct undo {
    struct packs *packs;
    const struct record *run;
    struct packed_refs packed;
    struct strings others_paths; /* the records, branches and logs of other worktrees */
    bool is_linked;              /* so that the files at the repository's top are another's */
    struct changes *steps;       /* from the present state to the one wanted */
    struct undo_counts *counts;
    size_t later; /* files with later work in them */
};

static void undo_free(struct undo *undo)
{
    packed_refs_free(&undo->packed);
    strings_free(&undo->others_paths);
}

static void add_branch_of(struct undo *undo, const char *git_folder)
{
    const char *repository = undo->run->repository;
    char *branch = git_head_branch(git_folder, repository);

    if (branch) {
        VEC_PUSH(undo->others_paths,
                 mem_format("%s/logs%s", repository, branch + strlen(repository)));
        VEC_PUSH(undo->others_paths, branch);
    }
}

static void find_other_worktrees(struct undo *undo)
{
    const struct record *run = undo->run;
    CLEANUP(strings_free) struct strings folders = {0};

    undo->is_linked = strcmp(run->git_folder, run->repository) != 0;
    worktrees_list_others(run, &run->changes, &folders);
    FOR_EACH (folder, folders) {
        add_branch_of(undo, *folder);
        VEC_PUSH(undo->others_paths, strcmp(*folder, run->repository) == 0
                                         ? mem_format("%s/logs/HEAD", *folder)
                                         : mem_strdup(*folder));
    }
}

static bool belongs_to_another(const struct undo *undo, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);

    FOR_EACH (other, undo->others_paths)
        if (path_is_within(path, *other))
            return true;
    return undo->is_linked && strcmp(folder, undo->run->repository) == 0;
}

/* Later commits, or another worktree's, may need it; unless the whole repository is to go. */
static bool is_new_object(const struct undo *undo, const struct change *change)
{
    const char *objects = strstr(change->path, "/objects");

    if (change->before.mode || !(change->after.flags & FILE_IN_GIT) || !objects ||
        change->after.flags & FILE_REF)
        return false;

    AUTO_FREE char *git_folder =
        slice_dup((struct slice){change->path, (size_t)(objects - change->path)});
    const struct change *made = changes_find(&undo->run->changes, git_folder);

    return !made || made->before.mode;
}

static void fail(struct undo *undo, const char *path, const char *cause)
{
    if (++undo->counts->failed <= REPORT_LINES_MAX)
        print_line(PRINT_ERROR, "cannot put back %s: %s", path, cause);
}

/* The present state, with a ref's value in `value`. */
static struct file_state examine(const struct undo *undo, const struct change *change,
                                 struct buf *value)
{
    struct file_state now = host_file_state(change->path);

    if (change->after.flags & FILE_REF && !S_ISDIR(now.mode))
        now = (struct file_state){
            .mode = git_ref_read(&undo->packed, change->path, value) ? S_IFREG | 0644 : 0};
    now.flags = (change->before.flags | change->after.flags) & ~(uint32_t)FILE_MINOR;
    return now;
}

static bool is_as(struct undo *undo, const char *path, const struct file_state *saved,
                  struct file_state now, const struct buf *value)
{
    AUTO_BUF struct buf wanted = {0};

    if (!(now.flags & FILE_REF) || now.mode != saved->mode)
        return packs_find_same(undo->packs, saved, path, &now);
    return packs_read(undo->packs, saved, GIT_FILE_MAX, &wanted) &&
           slice_equal(buf_slice(&wanted), buf_slice(value));
}

static bool is_intact(const struct change *change, const struct file_state *now, struct buf *value)
{
    AUTO_BUF struct buf index = {0};

    if (now->flags & FILE_REF)
        return buf_len(value) > 2 * GIT_SHA1_SIZE &&
               strspn(buf_string(value), "0123456789abcdef\n") == buf_len(value);
    if (strcmp(path_name(change->path), "index") == 0)
        return host_file_read(change->path, GIT_INDEX_MAX, &index) &&
               slice_starts(buf_slice(&index), S("DIRC"));
    return now->mode && (now->size || !change->before.size || S_ISDIR(now->mode));
}

/* Whether somebody has changed it again, after the run. */
static bool has_later_work(struct undo *undo, const struct change *change, struct file_state now,
                           const struct buf *value)
{
    return file_has_content(&now) && !(change->after.flags & FILE_MINOR) &&
           (now.flags & FILE_REF || !(now.flags & FILE_IN_GIT)) &&
           !is_as(undo, change->path, &change->after, now, value);
}

static void plan_step(struct undo *undo, const struct change *change)
{
    AUTO_BUF struct buf value = {0};
    struct file_state now = examine(undo, change, &value), wanted = change->before;

    if ((belongs_to_another(undo, change->path) && is_intact(change, &now, &value)) ||
        is_new_object(undo, change) || is_as(undo, change->path, &change->before, now, &value))
        return;
    if (has_later_work(undo, change, now, &value) && ++undo->later <= REPORT_LINES_MAX)
        print_line(PRINT_ERROR,
                   "warning: %s was changed again after that run, and that is undone too",
                   change->path);
    wanted.flags = now.flags | (change->after.flags & FILE_MINOR);
    if (file_has_content(&wanted) && !wanted.pack)
        fail(undo, change->path, "the snapshot did not cover it");
    else if (file_has_content(&now) &&
             !(now.flags & FILE_REF ? packs_add_bytes(undo->packs, buf_slice(&value), &now)
                                    : packs_add_file(undo->packs, change->path, &now)))
        fail(undo, change->path,
             errno == ENOSPC ? "there is no room to save what is there now" : strerror(errno));
    else
        changes_add(undo->steps, change->path, now, wanted);
}

static void remove_packed_refs(struct undo *undo)
{
    CLEANUP(file_list_free) struct file_list refs = {0};

    FOR_EACH (step, *undo->steps)
        if (step->after.flags & FILE_REF && !step->after.mode)
            VEC_PUSH(refs, (struct file){.path = mem_strdup(step->path)});
    if (refs.count && !git_refs_remove_packed(undo->run->repository, &refs))
        fail(undo, "packed-refs", strerror(errno));
}

static void take_step(struct undo *undo, const struct change *step)
{
    if (restore_saved(undo->packs, step->path, &step->after))
        undo->counts->restored +=
            !(step->after.flags & FILE_MINOR) &&
            (file_has_content(&step->before) || file_has_content(&step->after));
    else if (step->after.mode || errno != ENOTEMPTY) /* ignored or later files keep their folder */
        fail(undo, step->path, strerror(errno));
}

/* What is in a folder goes before the folder, and comes after it. */
static void take_steps(struct undo *undo)
{
    remove_packed_refs(undo);
    for (size_t i = undo->steps->count; i--;)
        if (!undo->steps->items[i].after.mode)
            take_step(undo, &undo->steps->items[i]);
    FOR_EACH (step, *undo->steps)
        if (step->after.mode)
            take_step(undo, step);
}

static void take_steps_without_marks(struct undo *undo, const char *store_folder)
{
    const struct record *run = undo->run;
    CLEANUP(strings_free) struct strings cleared = {0};
    AUTO_FREE char *index = run->git_folder ? mem_format("%s/index", run->git_folder) : NULL;

    if (index && changes_find(undo->steps, index))
        skip_marks_list_cleared(store_folder, run->git_folder, run->repository, &cleared);
    take_steps(undo);
    if (!skip_marks_unset(run->git_folder, run->repository, &cleared))
        fail(undo, index, strerror(errno));
}

/* They are only added to, so the undo's own record needs none of them. */
static void restore_lost_objects(struct undo *undo, const char *scratch)
{
    AUTO_BUF struct buf ids = {0};

    FOR_EACH (step, *undo->steps)
        if (step->after.flags & FILE_REF &&
            !packs_read(undo->packs, &step->after, GIT_FILE_MAX, &ids))
            return;
    if (!undo->run->files.count ||
        !git_lacks_objects(undo->run->repository, buf_slice(&ids), scratch))
        return;
    FOR_EACH (file, undo->run->files)
        if (!host_file_state(file->path).mode &&
            !restore_saved(undo->packs, file->path, &file->state))
            fail(undo, file->path, strerror(errno));
}

bool undo_run(struct store *store, const struct record *run, const struct strings *paths,
              struct record *record, struct undo_counts *counts, struct error *error)
{
    CLEANUP(undo_free)
    struct undo undo = {
        .packs = &store->packs, .run = run, .steps = &record->changes, .counts = counts};

    store->packs.syncs_large = true;
    if (run->repository) {
        packed_refs_load(&undo.packed, run->repository);
        find_other_worktrees(&undo);
    }
    FOR_EACH (change, run->changes)
        if (change_is_chosen(change, paths))
            plan_step(&undo, change);
    if (!record->changes.count)
        return true;

    AUTO_FREE char *path = store_run_path(store, record->id);

    record->facts.flags = RECORD_HAS_UNDO | RECORD_IS_UNFINISHED;
    if (!packs_sync(&store->packs))
        return error_errno(error, "cannot write in %s", store->packs.folder);
    if (!record_save(record, path, true, error))
        return false;
    take_steps_without_marks(&undo, store->folder);
    restore_lost_objects(&undo, store->folder);
    record->facts.flags = RECORD_HAS_UNDO;
    return record_save(record, path, true, error);
}
