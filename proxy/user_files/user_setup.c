#include "user_files/user_setup.h"

#include "base/file.h"
#include "base/print.h"
#include "creds/binding.h"
#include "redact/secret_files.h"
#include "user_files/user_imports.h"
#include "user_files/user_settings.h"

#define NOTE    SANDBOX_FOLDER "/instructions.md"
#define NOTICES "notices"

struct job {
    const struct user_setup_request *request;
    struct view *view;
    struct user_copy copy;
    struct user_folders folders;
    bool is_off;
};

static void job_free(struct job *job)
{
    user_copy_free(&job->copy);
    FOR_EACH (folder, job->folders) {
        free(folder->outside);
        free(folder->inside);
    }
    free(job->folders.items);
}

static void hide(struct job *job, const char *path)
{
    char *real = path_real(path);

    if (real)
        VEC_PUSH(job->copy.source.hidden, real);
}

static void list_hidden(struct job *job)
{
    FOR_EACH (path, *job->request->secrets)
        hide(job, *path);
    FOR_EACH (binding, job->request->keyring->bindings)
        FOR_EACH (source, binding->credential->sources)
            if (source->kind == SOURCE_DOTENV)
                hide(job, source->name);
    FOR_EACH (entry, *job->view)
        if (entry->kind == VIEW_MASK)
            strings_add(&job->copy.source.hidden, entry->path);
}

/* A login that is a link must not be copied under its target's name. */
static void hide_login(struct job *job, const struct user_folder *folder, const char *name)
{
    AUTO_FREE char *inside = mem_format("%s/%s", job->request->home->path, name);
    const char *below = path_is_within(inside, folder->inside) && folder->item->folder
                            ? inside + strlen(folder->inside) + 1
                            : NULL;
    AUTO_FREE char *path = below ? mem_format("%s/%s", folder->outside, below) : NULL;

    FOR_EACH (item, job->request->sandbox->user_files)
        if (below && item->only.count && strings_contain(&item->settings, below))
            return;
    if (path)
        hide(job, path);
}

/* A folder that a variable has moved into the project is used where it is. Any other is back in its
 * usual place, and a link leads there, since settings hold absolute paths. */
static void add_folder(struct job *job, const struct user_files *item, struct strings *variables)
{
    struct user_folder folder = {.item = item};

    folder.outside = user_source_folder(&job->copy.source, item, &folder.variable);
    folder.inside =
        user_source_expand(&job->copy.source, job->request->home->path, slice_of(item->folder));

    AUTO_FREE char *variable = slice_dup(folder.variable);
    const struct view_entry *there = view_at(job->view, folder.outside);

    if (*variable && view_is_writable(there)) {
        free(folder.inside);
        folder.inside = mem_strdup(folder.outside);
        VEC_PUSH(*variables, mem_format("%s=%s", variable, getenv(variable)));
    } else if (*variable && item->folder && !job->is_off && !file_is_absent(folder.outside) &&
               !path_is_within(folder.inside, folder.outside) &&
               !path_is_within(folder.outside, folder.inside) &&
               user_copy_has_place(&job->copy, folder.outside)) {
        view_add(&job->copy.mounts, VIEW_LINK, folder.outside, folder.inside);
    }
    for (const char *const *name = secret_login_files; *name; name++)
        hide_login(job, &folder, *name);
    FOR_EACH (name, job->request->sandbox->agents.files)
        hide_login(job, &folder, *name);
    if (item->folder)
        strings_add(&job->copy.owned, item->folder);
    VEC_PUSH(job->folders, folder);
}

static bool is_in_the_way(const struct view_entry *entry, const char *inside, const char *home)
{
    return entry->kind == VIEW_LINK && path_is_within(entry->path, home) &&
           (path_is_within(entry->path, inside) || path_is_within(inside, entry->path));
}

/* A grant's links are made in the private home, where one would take the place of a copy. */
static void drop_links(struct job *job, const char *inside)
{
    const char *home = job->request->home->path;
    struct view *view = job->view;
    size_t kept = 0;

    FOR_EACH (entry, *view) {
        AUTO_FREE char *real = is_in_the_way(entry, inside, home) ? path_real(entry->path) : NULL;

        if (real && view_is_writable(view_at(view, real)))
            user_source_notice(&job->copy.source,
                               "%s is a link, so the agent has a copy in its place; what it writes "
                               "there does not reach %s",
                               entry->path, real);
    }
    FOR_EACH (entry, *view) {
        if (!is_in_the_way(entry, inside, home)) {
            view->items[kept++] = *entry;
        } else {
            free(entry->path);
            free(entry->source);
        }
    }
    view->count = kept;
}

static void list_names(struct job *job, const struct user_folder *folder,
                       const struct strings *patterns, struct strings *names)
{
    FOR_EACH (pattern, *patterns) {
        VEC_PUSH(job->copy.owned, user_folder_name(folder, *pattern));
        user_source_match(folder->outside, *pattern, names);
    }
}

static bool copy_all(struct job *job, const struct user_folder *folder,
                     const struct strings *patterns, enum user_copy_kind kind)
{
    CLEANUP(strings_free) struct strings names = {0};

    list_names(job, folder, patterns, &names);
    FOR_EACH (each, names) {
        AUTO_FREE char *path = mem_format("%s/%s", folder->outside, *each);
        AUTO_FREE char *inside = mem_format("%s/%s", folder->inside, *each);
        AUTO_FREE char *name = user_folder_name(folder, *each), *real = path_real(path);

        if (job->is_off || !real || initial_files_find(job->request->home_files, name) ||
            view_is_hosts(view_at(job->view, inside)))
            continue;
        drop_links(job, inside);
        if (!user_copy_path(&job->copy, path, name, kind))
            return false;
        if (strings_contain(job->request->granted, real) && strcmp(real, inside) != 0 &&
            mirror_has(&job->copy.mirror, name))
            view_add(&job->copy.mounts, VIEW_READ, inside, real);
    }
    return true;
}

static bool copy_instructions(struct job *job, const struct user_folder *folder)
{
    const struct strings *names = &folder->item->instructions;
    AUTO_FREE char *last =
        names->count ? user_folder_name(folder, names->items[names->count - 1]) : NULL;

    return copy_all(job, folder, names, USER_COPY_NOTED) &&
           (!last || strpbrk(last, "*?[") || !slice_ends(slice_of(last), S(".md")) ||
            initial_files_find(job->request->home_files, last) ||
            user_copy_note_alone(&job->copy, last));
}

/* The rest of the project's own checkout is shown, or not, with the project. */
static bool copy_above(struct job *job, const struct user_files *item)
{
    AUTO_FREE char *folder = mem_strdup(job->request->project->top);

    for (char *slash; item->above.count && !job->is_off && (slash = strrchr(folder, '/'));) {
        CLEANUP(strings_free) struct strings names = {0};

        *slash = '\0';
        FOR_EACH (pattern, item->above)
            user_source_match(folder, *pattern, &names);
        FOR_EACH (name, names) {
            AUTO_FREE char *path = mem_format("%s/%s", folder, *name);

            if (!user_imports_add(&job->copy, &job->folders,
                                  &(struct user_import){path, path, NULL, USER_COPY_INSTRUCTIONS}))
                return false;
        }
    }
    return true;
}

static bool merge_settings(struct job *job, struct user_settings *settings,
                           const struct user_folder *folder)
{
    CLEANUP(strings_free) struct strings names = {0};
    AUTO_FREE char *own = mem_format("%s/%s", job->request->home->folder,
                                     folder->item->folder ? folder->item->folder : "");

    /* A file that the user has removed is found only in the home. */
    FOR_EACH (pattern, folder->item->settings) {
        user_source_match(folder->outside, *pattern, &names);
        user_source_match(own, *pattern, &names);
    }
    strings_sort(&names);
    FOR_EACH (name, names) {
        AUTO_FREE char *inside = mem_format("%s/%s", folder->inside, *name);

        if (name > names.items && strcmp(name[-1], *name) == 0)
            continue;
        drop_links(job, inside);
        if (!user_settings_merge(settings, folder, *name))
            return false;
    }
    return true;
}

/* Instructions come first, so that they have the note whatever else names them; and settings come
 * last, when it is known which of their programs are there. */
static bool fill_home(struct job *job, struct user_settings *settings)
{
    FOR_EACH (folder, job->folders)
        if (!copy_instructions(job, folder))
            return false;
    FOR_EACH (folder, job->folders)
        if (!copy_all(job, folder, &folder->item->copy, USER_COPY_PLAIN) ||
            !copy_above(job, folder->item))
            return false;
    if (!user_imports_follow(&job->copy, &job->folders))
        return false;
    FOR_EACH (folder, job->folders)
        if (!merge_settings(job, settings, folder))
            return false;
    return mirror_finish(&job->copy.mirror, &job->copy.owned, job->copy.error);
}

/* Each is said aloud once, when it is new, and thereafter under -v. */
static bool announce(const struct strings *notices, const struct home *home, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/" NOTICES, home->records);
    AUTO_BUF struct buf old = {0}, fresh = {0};
    struct error ignored;

    if (!file_read(path, SIZE_MAX, &old, &ignored))
        buf_clear(&old);
    FOR_EACH (notice, *notices) {
        bool is_known = slice_contains(buf_slice(&old), slice_of(*notice));

        print_line(is_known ? PRINT_DETAIL : PRINT_NOTICE, "%s", *notice);
        if (is_known || print_is_shown(PRINT_NOTICE))
            buf_format(&fresh, "%s\n", *notice);
    }
    return slice_equal(buf_slice(&old), buf_slice(&fresh)) ||
           file_replace_unsynced(path, buf_slice(&fresh), error);
}

bool user_setup_prepare(struct user_setup *setup, struct view_builder *builder,
                        const struct user_setup_request *request, struct error *error)
{
    if (!request->sandbox->user_files.count)
        return true;

    AUTO_CLOSE int lock = home_lock_records(request->home, error);
    CLEANUP(strings_free) struct strings placeholders = {0};

    if (lock < 0)
        return false;

    CLEANUP(job_free)
    struct job job = {
        .request = request,
        .view = &builder->view,
        .copy = {.source = {.home = request->home->path,
                            .history.state_folder = request->state_folder,
                            .granted = request->granted,
                            .denials = request->denials,
                            .view = &builder->view},
                 .error = error},
        .is_off = request->sandbox->hides_user_files || !builder->home,
    };
    struct user_settings settings = {
        .copy = &job.copy,
        .folders = &job.folders,
        .project = request->project,
        .home_files = request->home_files,
        .placeholders = &placeholders,
        .is_off = job.is_off,
        .variables = &request->sandbox->variables,
        .in_place = &setup->in_place,
    };

    setup->has_note = true;
    keyring_list_variables(request->keyring, &placeholders);
    list_hidden(&job);

    bool done = mirror_open(&job.copy.mirror, request->home, error);

    FOR_EACH (item, request->sandbox->user_files)
        add_folder(&job, item, &setup->variables);
    done = done && fill_home(&job, &settings);
    FOR_EACH (mount, job.copy.mounts)
        if (!view_is_hosts(view_at(&builder->view, mount->path)))
            view_add(&builder->view, mount->kind, mount->path, mount->source);
    FOR_EACH (notice, job.copy.source.notices)
        strings_add(&setup->notices, *notice);
    FOR_EACH (refusal, job.copy.source.refusals)
        strings_add(&job.copy.source.notices, *refusal);
    return done && announce(&job.copy.source.notices, request->home, error);
}

void user_setup_add_to_plan(const struct user_setup *setup, struct sandbox_plan *plan)
{
    if (setup->has_note)
        VEC_PUSH(plan->files, (struct sandbox_file){(char *)NOTE, slice_of(user_copy_note)});
    FOR_EACH (file, setup->in_place)
        VEC_PUSH(plan->files, (struct sandbox_file){file->name, buf_slice(&file->text)});
    FOR_EACH (variable, setup->variables)
        if (!variables_find(&plan->variables, variable_name(*variable)))
            strings_add(&plan->variables, *variable);
}

void user_setup_free(struct user_setup *setup)
{
    initial_files_free(&setup->in_place);
    strings_free(&setup->variables);
    strings_free(&setup->notices);
}
