#include "project/compare.h"

#include "base/bounds.h"
#include "base/path.h"
#include "project/git_index.h"
#include "project/git_refs.h"
#include "project/host_file.h"

/* `git status` writes the index too, with new times in it. */
static bool is_same_index(const struct change *change, struct packs *packs, const char *repository)
{
    CLEANUP(git_index_free) struct git_index old = {0}, new = {0};

    if (!change->before.mode || !packs_read(packs, &change->before, GIT_INDEX_MAX, &old.bytes) ||
        !host_file_read(change->path, GIT_INDEX_MAX, &new.bytes))
        return false;
    old.id_size = new.id_size = repository ? git_id_size(repository) : GIT_SHA1_SIZE;
    git_index_parse(&old);
    git_index_parse(&new);
    return git_index_equal(&old, &new);
}

static bool is_minor(const struct change *change, const struct record *run, struct packs *packs)
{
    uint32_t flags = change->before.flags | change->after.flags;
    const char *name = path_name(change->path);

    if (!(flags & FILE_IN_GIT) || flags & (FILE_REF | FILE_HELD))
        return false;
    if (S_ISDIR(change->before.mode) || S_ISDIR(change->after.mode))
        return true;
    if (strcmp(name, "index") == 0)
        return is_same_index(change, packs, run->repository);
    if (!change->after.mode)
        return false;
    return strstr(change->path, "/logs/") ||
           !(strcmp(name, "HEAD") == 0 || strstr(change->path, "/refs/") ||
             strstr(change->path, "/reftable/") || strstr(change->path, "/info/exclude") ||
             (change->before.mode && strstr(change->path, "/objects/") &&
              !strstr(change->path, "/objects/info/")));
}

static struct file_state state_if(const struct file *file, uint32_t flags)
{
    return file && file->state.flags & flags ? file->state : (struct file_state){0};
}

/* Whether a held file is as the user has saved or accepted it during the run. `now` is NULL if it
 * is gone. */
static bool is_accepted(const struct record *run, struct packs *packs, const char *path,
                        struct file *now)
{
    const struct file *accepted = file_list_find(&run->baseline, path);

    return accepted && !S_ISDIR(accepted->state.mode) &&
           packs_find_same(packs, &accepted->state, path,
                           now ? &now->state : &(struct file_state){0});
}

/* The pack of what no remote has comes back if one that was not saved has gone. */
static void add_unpushed(struct changes *changes, const struct record *run)
{
    bool is_needed = false;

    FOR_EACH (change, *changes)
        is_needed |= S_ISREG(change->before.mode) && !change->before.pack &&
                     strstr(change->path, "/objects/pack/");
    FOR_EACH (file, run->unpushed)
        if (is_needed)
            changes_add(changes, file->path, file->state, (struct file_state){0});
    changes_sort(changes);
}

struct changes compare_scans(const struct record *run, const struct file_list *before,
                             struct file_list *after, const struct file_list *withheld,
                             struct packs *packs)
{
    struct file_pairs pairs = {before, after, 0, 0};
    struct changes changes = {0};

    for (struct file *old, *new; file_pairs_next(&pairs, &old, &new);) {
        const char *path = (old ? old : new)->path;
        struct file_state was = state_if(old, FILE_COVERED | (new ? 0 : FILE_HELD));
        struct file_state is = state_if(new, FILE_COVERED);

        if (!was.mode && !is.mode)
            continue;
        if (was.mode && is.mode && packs_find_same(packs, &was, path, &new->state)) {
            new->state.flags |= was.flags &FILE_BY_RUN;
            continue;
        }
        if (is_accepted(run, packs, path, new))
            continue;
        if (new)
            new->state.flags |= FILE_BY_RUN;
        if (!file_list_find(withheld, path) && record_can_write(run, path))
            changes_add(&changes, path, was, is);
    }
    add_unpushed(&changes, run);
    if (run->repository)
        git_refs_restate(&changes, run->repository, before, packs);
    FOR_EACH (change, changes)
        change->after.flags |= is_minor(change, run, packs) ? FILE_MINOR : 0;
    return changes;
}

bool changes_matter(const struct changes *changes)
{
    FOR_EACH (change, *changes)
        if (!(change->after.flags & FILE_MINOR))
            return true;
    return false;
}
