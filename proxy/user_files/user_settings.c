#include "user_files/user_settings.h"

#include <errno.h>
#include <inttypes.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/print.h"
#include "creds/secret.h"
#include "home/config_file.h"
#include "home/config_merge.h"
#include "home/file_access.h"
#include "redact/secret_files.h"
#include "user_files/user_programs.h"
#include "user_files/user_secrets.h"

#define DAMAGED_SUFFIX ".damaged"

/* One file, and its trees. */
struct merge {
    const struct user_folder *folder;
    enum config_syntax syntax;
    char *name;   /* in the home */
    char *path;   /* outside */
    char *real;   /* or NULL, if there is nothing to read */
    char *inside; /* where the agent looks */
    char *record;
    cJSON *defaults, *set;
    cJSON *before, *now; /* the user's, masked */
    cJSON *unmasked;     /* only if the file was granted by its name */
};

static void merge_free(struct merge *merge)
{
    cJSON **trees[] = {&merge->defaults, &merge->set, &merge->before, &merge->now,
                       &merge->unmasked};

    for (size_t i = 0; i < COUNT_OF(trees); i++)
        secret_json_free_at(trees[i]);
    free(merge->name);
    free(merge->path);
    free(merge->real);
    free(merge->inside);
    free(merge->record);
}

struct scope {
    const struct project *project;
    const struct user_folder *folder;
};

/* Agents file a worktree's entries under the main checkout, and trust all below a trusted folder.
 */
static bool concerns_project(const void *context, const char *path)
{
    const struct scope *scope = context;
    const struct project *project = scope->project;

    return path_is_within(project->cwd, path) || path_is_within(path, project->top) ||
           (project->repository && path_is_within(project->repository, path)) ||
           user_folder_below(scope->folder, path);
}

cJSON *user_settings_read(const char *path, const char *name, const struct user_folder *folder,
                          const struct project *project, struct error *error)
{
    const struct user_files *item = folder->item;
    AUTO_FREE char *usual = mem_format("/%s/%s", item->folder ? item->folder : "", name);
    CLEANUP(buf_wipe) struct buf text = {0};
    size_t line = 0;

    if (!item->only.count && (secret_file_kind(path) == SECRET_FILE_HIDDEN ||
                              secret_file_kind(usual) == SECRET_FILE_HIDDEN)) {
        error_set(error, "%s holds a login; list the keys to take from it in 'only'", path);
        return NULL;
    }
    if (!user_source_read(path, USER_SETTINGS_MAX, &text)) {
        error_errno(error, "cannot read %s", path);
        return NULL;
    }

    cJSON *tree = config_file_parse(config_file_syntax(name), buf_slice(&text), &line);

    if (!tree) {
        error_set(error, "%s is damaged at line %zu", path, line);
        return NULL;
    }
    if (item->only.count)
        config_keep_only(tree, &item->only);
    config_omit(tree, &item->omit);
    config_keep_folders(tree, &item->by_project, concerns_project,
                        &(struct scope){project, folder});
    return tree;
}

static bool read_policys(struct merge *merge, const struct user_settings *settings)
{
    const struct user_files *item = merge->folder->item;
    size_t line;

    if (item->set && !(merge->set = config_file_parse(merge->syntax, slice_of(item->set), &line)))
        return source_location_error(item->place, settings->copy->error,
                                     "'set' is not in the syntax of %s", merge->name);
    FOR_EACH (file, *settings->home_files)
        if (file->once && strcmp(file->name, merge->name) == 0 &&
            !(merge->defaults = config_file_parse(merge->syntax, buf_slice(&file->text), &line)))
            return error_set(settings->copy->error,
                             "the lines that 'home' gives for %s do not parse, at line %zu; put "
                             "settings of your own in that file outside",
                             merge->name, line);
    return true;
}

static bool add_implied(struct merge *merge, struct error *error)
{
    const struct user_files *item = merge->folder->item;
    size_t line;

    for (size_t i = 0; i < item->implied.count; i += 2) {
        AUTO_SECRET_JSON cJSON *implied =
            config_file_parse(merge->syntax, slice_of(item->implied.items[i + 1]), &line);

        if (!implied)
            return source_location_error(item->place, error, "'implies' is not in the syntax of %s",
                                         merge->name);
        if (json_member(merge->now, item->implied.items[i]))
            config_add_defaults(merge->now, implied);
    }
    return true;
}

static bool read_users(struct merge *merge, struct user_settings *settings)
{
    AUTO_FREE char *folder = path_parent(merge->path);
    AUTO_BUF struct buf recorded = {0};
    struct error problem;
    size_t line;

    if (file_read(merge->record, SIZE_MAX, &recorded, &problem))
        merge->before = config_file_parse(merge->syntax, buf_slice(&recorded), &line);
    if (!merge->real)
        return true;
    merge->now = user_settings_read(merge->real, merge->path + strlen(merge->folder->outside) + 1,
                                    merge->folder, settings->project, &problem);
    if (!merge->now) {
        print_line(PRINT_ERROR, "warning: %s, so %s", problem.text,
                   merge->before ? "its last sound version applies inside"
                                 : "it does not apply inside");
        merge->now = config_copy(merge->before);
        return true;
    }
    if (!add_implied(merge, settings->copy->error))
        return false;
    if (strings_contain(settings->copy->source.granted, merge->real))
        merge->unmasked = config_copy(merge->now);

    AUTO_CONFIG_SECRETS struct config_secrets unbound = {0};

    config_secrets_mask(merge->now, settings->placeholders, &unbound);
    if (!merge->unmasked)
        user_secrets_explain(&unbound, merge->path, settings->variables, &settings->copy->source);
    return user_programs_prepare(&(struct user_programs){settings->copy, settings->folders,
                                                         settings->project->cwd, merge->real,
                                                         folder},
                                 merge->now);
}

/* Gives NULL if the home has no such file, or no sound one. */
static bool read_own(const struct merge *merge, const struct home *home, const char *name,
                     cJSON **own, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    size_t line = 1;

    if (home_access_read(home, name, USER_SETTINGS_MAX, &text) &&
        (*own = config_file_parse(merge->syntax, buf_slice(&text), &line)))
        return true;
    if (home_access_exists(home, name, NULL))
        print_line(PRINT_ERROR,
                   "warning: %s/%s is damaged at line %zu, so it is made anew; the old one is kept "
                   "with " DAMAGED_SUFFIX " after its name",
                   home->folder, name, line);
    return home_access_set_aside(home, name, DAMAGED_SUFFIX, error);
}

static void add_policys(cJSON *tree, const struct merge *merge)
{
    config_add_defaults(tree, merge->defaults);
    config_override(tree, merge->set);
}

/* The record comes last, so that after a kill the same changes are merged again. */
static bool update_home(const struct merge *merge, const struct home *home, struct error *error)
{
    AUTO_FREE char *name = initial_files_lasting_name(home, merge->name);
    AUTO_SECRET_JSON cJSON *own = NULL;
    AUTO_BUF struct buf text = {0}, record = {0};

    if (!merge->now && !merge->before && !merge->defaults && !home_access_exists(home, name, NULL))
        return true;
    if (!read_own(merge, home, name, &own, error))
        return false;

    AUTO_SECRET_JSON cJSON *merged = config_copy(own), *now = config_copy(merge->now);

    config_follow(merged, merge->before, now);
    add_policys(merged, merge);
    config_file_print(&text, merge->syntax, merged);
    config_file_print(&record, merge->syntax, now);
    return (config_equal(own, merged) || home_access_write(home, name, buf_slice(&text), error)) &&
           (config_equal(merge->before, now) ||
            file_replace_unsynced(merge->record, buf_slice(&record), error));
}

/* A grant shows the user's own file in the place of the home's. It needs the preset's settings too,
 * and real secrets must not be left in the home. So this run has a copy of its own. */
static void cover_granted(const struct merge *merge, const struct user_settings *settings)
{
    const struct view_entry *there = view_at(settings->copy->source.view, merge->inside);
    const cJSON *users = merge->unmasked ? merge->unmasked : merge->now;
    AUTO_SECRET_JSON cJSON *tree = config_copy(users);

    config_override(tree, merge->set);
    if (!users || (view_is_hosts(there) ? view_is_writable(there) && config_equal(tree, users)
                                        : !merge->unmasked))
        return;
    config_add_defaults(tree, merge->defaults);
    if (view_is_writable(there))
        user_source_notice(&settings->copy->source,
                           "%s is read-only inside, since the preset must add to it",
                           merge->inside);
    config_file_print(initial_files_start(settings->in_place, merge->inside), merge->syntax, tree);
}

bool user_settings_merge(struct user_settings *settings, const struct user_folder *folder,
                         const char *name)
{
    const struct home *home = settings->copy->mirror.home;
    CLEANUP(merge_free)
    struct merge merge = {
        .folder = folder,
        .syntax = config_file_syntax(name),
        .name = user_folder_name(folder, name),
        .path = mem_format("%s/%s", folder->outside, name),
        .inside = mem_format("%s/%s", folder->inside, name),
    };

    merge.record = mem_format("%s/settings-%016" PRIx64, home->records,
                              mirror_stamp_of_text(slice_of(merge.name)));
    if (!settings->is_off || view_is_hosts(view_at(settings->copy->source.view, merge.inside)))
        merge.real = user_source_resolve(&settings->copy->source, merge.path);
    if (!read_policys(&merge, settings) || !read_users(&merge, settings))
        return false;
    cover_granted(&merge, settings);
    if (settings->is_off)
        cJSON_Delete(STEAL(merge.now));
    return update_home(&merge, home, settings->copy->error);
}
