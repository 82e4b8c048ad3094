#include "project/baseline.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/path.h"
#include "project/git.h"
#include "project/git_settings.h"
#include "project/held_files.h"
#include "project/host_file.h"
#include "project/scan.h"

static bool can_be_held(const struct record *run, const char *path)
{
    const struct area *area = areas_at(&run->areas, path);

    return area && area->state.kind == AREA_WRITE && strcmp(area->path, path) != 0;
}

static void add_named(struct record *run, const char *path)
{
    if (can_be_held(run, path) && !path_is_within(run->top, path))
        file_list_put(&run->named, path, (struct file_state){0});
}

/* Name where `path` leads, and the links on the way. Returns that place, for free(). */
static char *follow(struct record *run, const char *path)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    char *end = path_resolve(&resolved, path) ? mem_strdup(resolved.end) : path_destination(path);

    FOR_EACH (step, resolved.steps)
        if (step->target)
            add_named(run, step->path);
    add_named(run, end);
    return end;
}

static void follow_settings(struct record *run, const char *config, const char *top,
                            struct strings *seen)
{
    CLEANUP(strings_free) struct strings paths = {0};
    CLEANUP(buf_wipe) struct buf text = {0};
    AUTO_FREE char *folder = path_parent(config);

    if (strings_contain(seen, config) || !git_read("", config, GIT_FILE_MAX, &text))
        return;
    strings_add(seen, config);
    git_settings_list_paths(buf_slice(&text), folder, top, &paths);
    FOR_EACH (path, paths) {
        AUTO_FREE char *place = follow(run, *path);

        follow_settings(run, place, top, seen);
    }
}

/* They may be links into the project, as they are in a repository of dotfiles. */
static void follow_users_settings(struct record *run, struct strings *seen)
{
    const char *home = getenv("HOME"), *xdg = getenv("XDG_CONFIG_HOME");
    const char *only = getenv("GIT_CONFIG_GLOBAL");
    CLEANUP(strings_free) struct strings paths = {0};

    if (only)
        strings_add(&paths, only);
    if (xdg)
        VEC_PUSH(paths, mem_format("%s/git/config", xdg));
    if (home) {
        VEC_PUSH(paths, mem_format("%s/.config/git/config", home));
        VEC_PUSH(paths, mem_format("%s/.gitconfig", home));
    }
    FOR_EACH (path, paths) {
        if (**path == '/' && access(*path, F_OK) == 0) {
            free(follow(run, *path));
            follow_settings(run, *path, run->top, seen);
        }
    }
}

static void follow_config(struct record *run, const char *config, struct strings *seen)
{
    AUTO_FREE char *git_folder = path_parent(config), *above = path_parent(git_folder);
    bool is_own =
        run->repository && run->git_folder &&
        (strcmp(git_folder, run->repository) == 0 || strcmp(git_folder, run->git_folder) == 0);

    follow_settings(run, config, is_own ? run->top : above, seen);
}

void baseline_find_named(struct record *run, const struct file_list *files)
{
    CLEANUP(strings_free) struct strings seen = {0};

    FOR_EACH (policy, run->policies)
        free(follow(run, policy->path));
    if (run->facts.flags & RECORD_HOLDS_GIT)
        follow_users_settings(run, &seen);
    if (run->facts.flags & RECORD_HOLDS_GIT && run->git_folder) {
        AUTO_FREE char *steps = mem_format("%s/" HELD_REBASE_STEPS, run->git_folder);

        add_named(run, steps);
    }
    FOR_EACH (file, *files)
        if (file->state.flags & FILE_GIT_CONFIG)
            follow_config(run, file->path, &seen);

    /* What a link leads to may have links in it. One that is named was only on the way. */
    for (size_t count = SIZE_MAX; count != run->named.count;) {
        CLEANUP(file_list_free) struct file_list held = baseline_list(run, files);

        count = run->named.count;
        FOR_EACH (file, held)
            if (S_ISLNK(file->state.mode) && strcmp(path_name(file->path), ".git") != 0 &&
                !(file->state.flags & FILE_NAMED && file_list_find(&run->named, file->path)))
                free(follow(run, file->path));
    }
}

static void add_named_file(struct file_list *held, const struct file_list *files,
                           const struct file *file)
{
    const struct file *scanned = file_list_find(files, file->path);
    struct file_state state = file->state;

    if (file_list_find(held, file->path))
        return;
    if (scanned && file_is_untouched(&scanned->state, &state))
        state = scanned->state;
    state.flags |= FILE_HELD | FILE_NAMED;
    if (scanned)
        state.flags |= scanned->state.flags & FILE_SECRET;
    file_list_put(held, file->path, state);
}

/* A link in place of one of its folders would lead the same name to another file. */
static void add_link_above(struct file_list *held, const struct record *run, const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    struct file link = {folder, host_file_state(folder)};

    if (!can_be_held(run, folder) || S_ISDIR(link.state.mode))
        return;
    if (S_ISLNK(link.state.mode))
        add_named_file(held, &(struct file_list){0}, &link);
    else
        add_link_above(held, run, folder);
}

struct file_list baseline_list(const struct record *run, const struct file_list *files)
{
    struct file_list held = {0};

    FOR_EACH (file, *files)
        if (file->state.flags & FILE_HELD)
            VEC_PUSH(held, (struct file){mem_strdup(file->path), file->state});
    FOR_EACH (named, run->named) {
        CLEANUP(file_list_free) struct file_list below = scan_whole(named->path, 0);

        FOR_EACH (file, below)
            if (can_be_held(run, file->path) && !held_is_exception(file->path))
                add_named_file(&held, files, file);
        add_link_above(&held, run, named->path);
    }
    return held;
}

/* Save in `to` a content of `from`. */
static struct file_state carry_over(struct packs *from, struct packs *to, struct file_state state)
{
    AUTO_BUF struct buf content = {0};

    if (state.pack && strcmp(from->folder, to->folder) != 0 &&
        !(packs_read(from, &state, HELD_FILE_MAX, &content) &&
          packs_add_bytes(to, buf_slice(&content), &state)))
        state.pack = 0;
    return state;
}

static struct packs packs_of(const char *state_folder, const struct record *run)
{
    AUTO_FREE char *store = mem_format("%s/projects/%s", state_folder, run->store);

    return packs_open(store);
}

void baseline_inherit(struct record *run, struct store *store, const struct running *other)
{
    CLEANUP(packs_close) struct packs packs = packs_of(store->state_folder, &other->record);
    size_t kept = 0;

    FOR_EACH (named, other->record.named)
        add_named(run, named->path);
    FOR_EACH (file, run->baseline) {
        if (record_guards(&other->record, file))
            free(file->path);
        else
            run->baseline.items[kept++] = *file;
    }
    run->baseline.count = kept;
    FOR_EACH (file, other->record.baseline)
        if (record_guards(&other->record, file) && can_be_held(run, file->path))
            file_list_put(&run->baseline, file->path,
                          carry_over(&packs, &store->packs, file->state));
}

void baseline_announce(struct store *store, struct runnings *runnings, const struct file *file)
{
    struct error ignored;

    FOR_EACH (running, *runnings) {
        if (!can_be_held(&running->record, file->path))
            continue;

        CLEANUP(packs_close) struct packs packs = packs_of(store->state_folder, &running->record);

        file_list_put(&running->record.baseline, file->path,
                      carry_over(&store->packs, &packs, file->state));

        /* If this fails, the change is held again, and so is not lost. */
        if (!running_save(running->folder, &running->record, &ignored))
            continue;
    }
}

/* The file's times are not believed, since a workload may have written it again already. */
void baseline_announce_content(struct store *store, const char *path, const struct buf *content)
{
    AUTO_RUNNINGS struct runnings runnings = runnings_list(store->state_folder, NULL);
    struct file file = {(char *)path, content ? host_file_state(path) : (struct file_state){0}};

    file.state.flags = FILE_HELD | FILE_UNSURE | (held_by_name(path) ? 0 : FILE_NAMED);
    if (runnings.count &&
        (!content || (S_ISREG(file.state.mode) &&
                      packs_add_bytes(&store->packs, buf_slice(content), &file.state))))
        baseline_announce(store, &runnings, &file);
}

static bool began_with(const char *state_folder, const struct record *run, const char *path,
                       const struct buf *content)
{
    CLEANUP(packs_close) struct packs packs = packs_of(state_folder, run);
    const struct file *accepted = file_list_find(&run->baseline, path);
    AUTO_BUF struct buf saved = {0};

    if (!accepted || !accepted->state.mode)
        return !content;
    return content && S_ISREG(accepted->state.mode) &&
           packs_read(&packs, &accepted->state, HELD_FILE_MAX, &saved) &&
           slice_equal(buf_slice(&saved), buf_slice(content));
}

bool baseline_has_pending(const char *state_folder, const char *path, const struct buf *content)
{
    AUTO_RUNNINGS struct runnings runnings = runnings_list(state_folder, NULL);
    const struct file file = {(char *)path, {.flags = held_by_name(path) ? 0 : FILE_NAMED}};

    FOR_EACH (running, runnings)
        if (record_guards(&running->record, &file) &&
            !began_with(state_folder, &running->record, path, content))
            return true;
    return false;
}

static bool is_as_accepted(const char *state_folder, const struct record *run, char *path,
                           uint64_t loaded_ns)
{
    CLEANUP(packs_close) struct packs packs = packs_of(state_folder, run);
    const struct file *accepted = file_list_find(&run->baseline, path);
    struct file file = {path, host_file_state(path)};

    file.state.flags = accepted ? accepted->state.flags : held_by_name(path) ? 0 : FILE_NAMED;
    if (S_ISDIR(file.state.mode) && (accepted || !held_by_name(path)))
        return true;
    return !record_guards(run, &file) ||
           (accepted &&
            (file.state.changed_ns + FILE_TIMES_SETTLE_MS * UINT64_C(1000000) < loaded_ns ||
             file.state.changed_ns == accepted->state.changed_ns) &&
            packs_find_same(&packs, &accepted->state, path, &file.state));
}

bool baseline_has_policies(const char *state_folder, const struct strings *paths,
                           uint64_t loaded_ns, struct error *error)
{
    AUTO_RUNNINGS struct runnings runnings = runnings_list(state_folder, NULL);
    AUTO_FREE char *cwd = runnings.count ? path_real(".") : NULL;

    FOR_EACH (running, runnings) {
        FOR_EACH (path, *paths) {
            AUTO_FREE char *absolute = mem_format("%s/%s", **path == '/' || !cwd ? "" : cwd, *path);
            AUTO_RESOLVED_PATH struct resolved_path resolved;

            if (!path_resolve(&resolved, absolute))
                continue;
            FOR_EACH (step, resolved.steps)
                if (!is_as_accepted(state_folder, &running->record, step->path, loaded_ns))
                    return error_set(error,
                                     "%s has changed during a run that may have written it; when "
                                     "that run has ended, see 'keymoat changes' in %s",
                                     step->path, running->record.top);
        }
    }
    return true;
}
