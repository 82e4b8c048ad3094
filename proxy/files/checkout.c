#include "files/checkout.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "base/print.h"
#include "project/git.h"
#include "project/git_settings.h"
#include "project/host_file.h"
#include "project/restore.h"
#include "project/skip_marks.h"

static struct file_state examine_index(const struct project *project)
{
    AUTO_FREE char *path = mem_format("%s/index", project->git_folder);

    return host_file_state(path);
}

static void load_index(struct checkout *checkout)
{
    if (checkout->has_index)
        return;
    checkout->index_state = examine_index(checkout->project);
    git_index_load(&checkout->index, checkout->project->git_folder, checkout->project->repository);
    checkout->has_index = true;
}

/* A repository to which nothing has been added has no index. */
static bool update_copy(struct checkout *checkout, const struct view *view, struct error *error)
{
    load_index(checkout);
    strings_free(&checkout->unlike);
    if (checkout->index_state.mode && !git_index_is_sound(&checkout->index))
        return error_set(error, "its index is split, damaged or too large");
    return checkout_copy_update(&checkout->copy, &checkout->index, view, &checkout->unlike, error);
}

bool checkout_open(struct checkout *checkout, struct view_builder *builder, struct error *error)
{
    const struct project *project = builder->project;
    struct error cause;

    if (!project->repository || !view_is_hosts(view_at(&builder->view, project->git_folder)) ||
        path_is_within(project->cwd, project->repository))
        return true;
    checkout->project = project;
    if (view_is_hosts(view_at(&builder->view, project->top)) ||
        (checkout_copy_open(&checkout->copy, project, &cause) &&
         update_copy(checkout, &builder->view, &cause)))
        return true;
    print_line(PRINT_NOTICE,
               "git will not work inside, since the rest of the checkout cannot be shown: %s; add "
               "--read %s",
               cause.text, shell_word_of(project->top).text);
    checkout_close(checkout);
    return view_builder_hide(builder, project->repository, error);
}

static char *path_of(const struct checkout *checkout, const char *name)
{
    return mem_format("%s/%s", checkout->project->top, name);
}

static bool is_in_copy(const struct checkout *checkout, const struct view *view, const char *path)
{
    const struct view_entry *entry = view_at(view, path);

    return view_is_substitute(entry) && strcmp(entry->path, checkout->project->top) == 0;
}

/* Each folder is tried once, with the first file in it. */
static void hide_denied(const struct checkout *checkout, struct view *view,
                        const struct denials *denials)
{
    const char *before = "";

    for (size_t i = 0; denials->count && i < checkout->index.entries.count; i++) {
        const char *name = git_index_item(&checkout->index, i).name;
        AUTO_FREE char *path = path_of(checkout, name);
        char *end = path + strlen(path) - strlen(name);

        for (size_t same = 0; name[same] && name[same] == before[same]; same++)
            end++;
        for (char next = '/'; next; *end++ = next) {
            next = *(end = strchrnul(end, '/'));
            *end = '\0';
            if (denials_match(denials, path) && is_in_copy(checkout, view, path))
                view_add(view, VIEW_MASK, path, NULL);
        }
        before = name;
    }
}

/* Tools look for these up the tree, and git passes over hooks that are not there. */
static void name_if_missing(const struct checkout *checkout, const struct view *view,
                            const char *name)
{
    AUTO_FREE char *path = path_of(checkout, name);

    if (name[0] != '/' && access(path, F_OK) == 0 && is_in_copy(checkout, view, path) &&
        !git_index_has(&checkout->index, name))
        print_line(PRINT_NOTICE, "%s is not committed, and so is not shown; add --read %s", path,
                   shell_word_of(path).text);
}

static void name_missing(const struct checkout *checkout, const struct view *view)
{
    CLEANUP(buf_wipe) struct buf config = {0};
    AUTO_FREE char *hooks =
        git_read(checkout->project->repository, "config", GIT_FILE_MAX, &config) &&
                strcasestr(buf_string(&config), "hookspath")
            ? git_settings_find(buf_slice(&config), "core.hookspath")
            : NULL;

    name_if_missing(checkout, view, "node_modules");
    name_if_missing(checkout, view, ".venv");
    if (hooks && *hooks)
        name_if_missing(checkout, view, hooks);
}

/* Files that the user's instructions for an agent import have copies of their own. Where git
 * tracks one, it would take that copy for a change. */
static void drop_tracked_substitutes(const struct checkout *checkout, struct view *view)
{
    const char *top = checkout->project->top;
    size_t kept = 0;

    FOR_EACH (entry, *view) {
        if (view_is_substitute(entry) && path_is_within(entry->path, top) &&
            git_index_has(&checkout->index, entry->path + strlen(top) + 1)) {
            free(entry->path);
            free(entry->source);
        } else {
            view->items[kept++] = *entry;
        }
    }
    view->count = kept;
}

void checkout_show(struct checkout *checkout, struct view_builder *builder,
                   const struct denials *denials)
{
    if (!checkout->project || !checkout_is_copied(checkout))
        return;
    if (!view_is_hosts(view_at(&builder->view, checkout->project->git_folder))) {
        checkout_close(checkout); /* the user has denied the repository */
        return;
    }
    drop_tracked_substitutes(checkout, &builder->view);
    view_add(&builder->view, VIEW_READ, checkout->project->top, checkout->copy.files);
    hide_denied(checkout, &builder->view, denials);
    name_missing(checkout, &builder->view);
    print_line(PRINT_DETAIL, "of the rest of %s only what git holds is shown; --read shows all",
               checkout->project->top);
}

/* Where .git is a file or a link, the copy has a file that leads to the same place. */
static bool add_pointer(const struct checkout *checkout, struct error *error)
{
    AUTO_FREE char *real = path_of(checkout, ".git");
    AUTO_FREE char *path = mem_format("%s/.git", checkout->copy.files);
    AUTO_FREE char *text = mem_format("gitdir: %s\n", checkout->project->git_folder);
    mode_t mode = host_file_state(real).mode;

    return !mode || S_ISDIR(mode) || restore_bytes(path, S_IFREG | 0644, slice_of(text)) ||
           error_errno(error, "cannot write %s", path);
}

static bool is_mask_in(const struct view_entry *entry, const char *top)
{
    return entry->kind == VIEW_MASK && path_is_within(entry->path, top) &&
           strcmp(entry->path, top) != 0;
}

bool checkout_finish(struct checkout *checkout, const struct view *view, struct error *error)
{
    if (!checkout->project)
        return true;
    if (checkout_is_copied(checkout) && !add_pointer(checkout, error))
        return false;
    FOR_EACH (entry, *view) {
        const char *top = checkout->project->top;
        AUTO_FREE char *folder = path_parent(entry->path);

        if (is_mask_in(entry, top)) {
            load_index(checkout);
            checkout->has_hidden |= git_index_has(&checkout->index, entry->path + strlen(top) + 1);
        } else if (is_in_copy(checkout, view, folder) &&
                   !checkout_copy_add_point(&checkout->copy, entry, error)) {
            return false;
        }
    }
    return true;
}

/* Add `name`, or the files in it, unless they have the mark. */
static void add_unmarked(const struct git_index *index, const char *name, struct strings *names)
{
    for (size_t i = git_index_seek(index, name); i < index->entries.count; i++) {
        struct git_index_item item = git_index_item(index, i);

        if (!slice_starts(slice_of(item.name), slice_of(name)))
            break;
        if (path_is_within(item.name, name) && !item.is_skipped && !item.stage)
            strings_add(names, item.name);
    }
}

static void list_unmarked(const struct checkout *checkout, const struct view *view,
                          struct strings *names)
{
    const char *top = checkout->project->top;

    FOR_EACH (entry, *view)
        if (is_mask_in(entry, top))
            add_unmarked(&checkout->index, entry->path + strlen(top) + 1, names);
    FOR_EACH (name, checkout->unlike) {
        AUTO_FREE char *path = path_of(checkout, *name);

        if (is_in_copy(checkout, view, path))
            add_unmarked(&checkout->index, *name, names);
    }
}

static bool mark(const struct checkout *checkout, const struct view *view, const char *run_folder,
                 struct error *error)
{
    const struct project *project = checkout->project;
    CLEANUP(strings_free) struct strings names = {0};

    list_unmarked(checkout, view, &names);
    return !names.count || !view_is_writable(view_at(view, project->git_folder)) ||
           skip_marks_set(run_folder, project->git_folder, project->repository, &names) ||
           error_errno(error, "cannot mark %s in its index", names.items[0]);
}

void checkout_keep_up(struct checkout *checkout, const struct view *view, const char *run_folder)
{
    if (!checkout->has_hidden && !checkout_is_copied(checkout)) {
        git_index_free(&checkout->index);
        return;
    }

    struct file_state now = examine_index(checkout->project);
    bool is_first = checkout->has_index, is_updated = true;
    struct error error;

    if (!is_first && file_is_untouched(&checkout->index_state, &now))
        return;
    load_index(checkout);
    if (!is_first && checkout_is_copied(checkout))
        is_updated = update_copy(checkout, view, &error);
    if ((!is_updated || !mark(checkout, view, run_folder, &error)) && !checkout->has_warned) {
        print_line(PRINT_ERROR,
                   "warning: git inside may take files that it cannot see for changed: %s",
                   error.text);
        checkout->has_warned = true;
    }
    git_index_free(&checkout->index);
    checkout->has_index = false;
}

void checkout_close(struct checkout *checkout)
{
    checkout_copy_close(&checkout->copy);
    strings_free(&checkout->unlike);
    git_index_free(&checkout->index);
    *checkout = (struct checkout){0};
}
