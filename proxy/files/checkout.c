#include "files/checkout.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/print.h"
#include "project/git.h"
#include "project/git_refs.h"
#include "project/git_settings.h"
#include "project/host_file.h"
#include "project/restore.h"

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

static void read_commit(const struct project *project, struct buf *commit)
{
    buf_clear(commit);
    (void)!git_head_commit(project->git_folder, project->repository, commit);
}

/* A repository to which nothing has been added has no index. keymoat cannot find HEAD's commit in a
 * reftable. */
static bool update_copy(struct checkout *checkout, const struct view *view, struct error *error)
{
    AUTO_FREE char *reftable = mem_format("%s/reftable", checkout->project->repository);

    load_index(checkout);
    read_commit(checkout->project, &checkout->commit);
    checkout_untrue_free(&checkout->untrue);
    if (checkout->index_state.mode && !git_index_is_sound(&checkout->index))
        return error_set(error, "its index is split, damaged or too large");
    return checkout_copy_update(&checkout->copy, &checkout->index,
                                file_is_absent(reftable) ? buf_string(&checkout->commit) : NULL,
                                view, &checkout->untrue, error);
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
            if (denials_match(denials, path) && checkout_copy_shows(&checkout->copy, view, path))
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

    if (name[0] != '/' && access(path, F_OK) == 0 &&
        checkout_copy_shows(&checkout->copy, view, path) && !git_index_has(&checkout->index, name))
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
    if (checkout->untrue.withheld.count)
        view_builder_warn(
            builder,
            mem_format(
                "%s is staged and not committed, so it is not shown, and 'git add -A' fails on it; "
                "commit it, or add --read %s",
                checkout->untrue.withheld.items[0], shell_word_of(checkout->project->top).text));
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
        } else if (checkout_copy_shows(&checkout->copy, view, folder) &&
                   !checkout_copy_add_point(&checkout->copy, entry, error)) {
            return false;
        }
    }
    return true;
}

/* A commit changes what may be shown, and may leave the index alone. */
static bool is_copy_behind(const struct checkout *checkout)
{
    struct file_state now = examine_index(checkout->project);
    AUTO_BUF struct buf commit = {0};

    if (!file_is_untouched(&checkout->index_state, &now))
        return true;
    if (!checkout->untrue.withheld.count)
        return false;
    read_commit(checkout->project, &commit);
    return !slice_equal(buf_slice(&commit), buf_slice(&checkout->commit));
}

void checkout_keep_up(struct checkout *checkout, const struct view *view, const char *run_folder,
                      bool is_due)
{
    if (!checkout->has_hidden && !checkout_is_copied(checkout)) {
        git_index_free(&checkout->index);
        return;
    }

    const struct checkout_marks_request request = {
        checkout->project, &checkout->copy, &checkout->untrue.unlike, &checkout->index, view,
        run_folder};
    bool is_first = checkout->has_index;
    struct error error;

    if (!is_first && !is_copy_behind(checkout) &&
        !(is_due && checkout_marks_are_stale(&checkout->marks, request.project, request.unlike)))
        return;
    load_index(checkout);
    if (((!is_first && checkout_is_copied(checkout) && !update_copy(checkout, view, &error)) ||
         !checkout_marks_update(&checkout->marks, &request, &error)) &&
        !checkout->has_warned) {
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
    checkout_untrue_free(&checkout->untrue);
    buf_free(&checkout->commit);
    strings_free(&checkout->marks.own);
    git_index_free(&checkout->index);
    *checkout = (struct checkout){0};
}
