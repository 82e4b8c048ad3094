#include "tool_settings/git_global.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/print.h"
#include "base/spawn.h"
#include "project/git.h"
#include "tool_settings/settings_source.h"

static void add_root(struct strings *roots, char *path)
{
    if (path[0] == '/' && access(path, R_OK) == 0)
        VEC_PUSH(*roots, path);
    else
        free(path);
}

static void list_roots(struct strings *roots, const struct view_builder *builder, const char *home)
{
    const char *only = getenv("GIT_CONFIG_GLOBAL"), *config = getenv("XDG_CONFIG_HOME");

    if (only) {
        add_root(roots, mem_format("%s%s%s", *only == '/' ? "" : builder->cwd,
                                   *only == '/' ? "" : "/", only));
        return;
    }
    add_root(roots, config && config[0] == '/' ? mem_format("%s/git/config", config)
                                               : mem_format("%s/.config/git/config", home));
    add_root(roots, mem_format("%s/.gitconfig", home));
}

/* Not with --global, which reads only one of the user's two files, and knows of no remote. git is
 * told the project's git folder, since a .git that the workload wrote must choose no include. */
static bool ask_git(const char *git, const char *git_folder, char *const *variables,
                    struct buf *answer)
{
    const char *const arguments[] = {"git",    "--git-dir",    git_folder,      "config", "--list",
                                     "--null", "--show-scope", "--show-origin", NULL};
    struct error ignored;

    buf_clear(answer);
    return spawn_capture(&(struct spawn){git, (char *const *)arguments, variables, GIT_FILE_MAX,
                                         GIT_ANSWER_S * 1000, .cancel_fd = -1},
                         answer, &ignored);
}

/* git lists an included file's entries just after the entry that names it. So once the workload
 * may have chosen an include, no new file is believed until a known one goes on. */
struct reading {
    const struct view_builder *builder;
    struct strings believed; /* files that nothing of the workload's has named */
    struct strings by_remote;
    bool is_choice_doubtful, is_choice_by_remote;
    char *file; /* of the last entry */
    enum settings_source standing;
};

static void enter(struct reading *reading, struct slice origin)
{
    slice_skip(&origin, S("file:"));
    if (slice_equal(origin, slice_of(reading->file)))
        return;
    free(reading->file);
    reading->file = slice_dup(origin);
    reading->standing = settings_source_judge(reading->builder, reading->file);
    if (!strings_contain(&reading->believed, reading->file)) {
        if (reading->is_choice_by_remote)
            strings_add(&reading->by_remote, reading->file);
        if (!reading->is_choice_doubtful)
            strings_add(&reading->believed, reading->file);
        else if (reading->standing != SOURCE_EXPOSED)
            reading->standing = SOURCE_DOUBTFUL;
    }
    if (reading->standing == SOURCE_DOUBTFUL)
        settings_source_say_ignored(reading->file);
}

/* The workload chooses the branch. */
static void add_entry(struct git_global *global, struct reading *reading, struct slice value)
{
    bool is_sound = reading->standing == SOURCE_SOUND || reading->standing == SOURCE_HIDDEN;
    bool is_by_remote = strings_contain(&reading->by_remote, reading->file);
    struct slice key;
    bool has_value = slice_split(&value, '\n', &key);

    reading->is_choice_doubtful = !is_sound || slice_starts(key, S("includeif.onbranch:"));
    reading->is_choice_by_remote = is_by_remote || slice_starts(key, S("includeif.hasconfig:"));
    if ((is_sound || reading->standing == SOURCE_EXPOSED) && slice_contains(key, S(".")))
        VEC_PUSH(*global, (struct git_entry){slice_dup(key), has_value ? slice_dup(value) : NULL,
                                             path_destination(reading->file), is_sound,
                                             reading->standing == SOURCE_HIDDEN, is_by_remote});
}

static void add_entries(struct git_global *global, const struct view_builder *builder,
                        const struct strings *roots, struct slice answer)
{
    struct reading reading = {.builder = builder};

    FOR_EACH (root, *roots)
        strings_add(&reading.believed, *root);
    for (struct slice scope, origin, entry; slice_split(&answer, '\0', &scope) &&
                                            slice_split(&answer, '\0', &origin) &&
                                            slice_split(&answer, '\0', &entry);) {
        if (slice_equal(scope, S("global"))) {
            enter(&reading, origin);
            add_entry(global, &reading, entry);
        }
    }
    strings_free(&reading.believed);
    strings_free(&reading.by_remote);
    free(reading.file);
}

/* At a checkout's top, git also matches includeIf "gitdir:…" by the links that the shell has come
 * through. For free(); or NULL. */
static char *name_git_folder(const struct project *project)
{
    const char *shell = getenv("PWD");
    AUTO_FREE char *named = mem_format("%s/.git", shell && shell[0] == '/' ? shell : project->cwd);
    AUTO_FREE char *real = path_real(named);

    if (!project->git_folder)
        return NULL;
    return real && strcmp(real, project->git_folder) == 0 ? STEAL(named)
                                                          : mem_strdup(project->git_folder);
}

void git_global_read(struct git_global *global, const struct view_builder *builder)
{
    CLEANUP(strings_free) struct strings roots = {0}, variables = {0};
    CLEANUP(buf_wipe) struct buf answer = {0};
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");

    home = home && home[0] == '/' ? home : builder->home;
    list_roots(&roots, builder, home);
    if (!roots.count)
        return;

    const char *git = git_program();

    if (!git) {
        print_line(PRINT_NOTICE,
                   "%s does not apply inside, since /usr/bin has no git to read it with",
                   roots.items[0]);
        return;
    }
    strings_add(&variables, "GIT_CONFIG_NOSYSTEM=1");
    VEC_PUSH(variables, mem_format("HOME=%s", home));
    if (config && config[0] == '/')
        VEC_PUSH(variables, mem_format("XDG_CONFIG_HOME=%s", config));
    if (getenv("GIT_CONFIG_GLOBAL"))
        VEC_PUSH(variables, mem_format("GIT_CONFIG_GLOBAL=%s", roots.items[0]));
    VEC_PUSH(variables, NULL);

    AUTO_FREE char *git_folder = name_git_folder(builder->project);

    /* A repository that the workload has damaged must not cost the user their settings. */
    global->is_broken = !(git_folder && ask_git(git, git_folder, variables.items, &answer)) &&
                        !ask_git(git, "/dev/null", variables.items, &answer);
    if (global->is_broken)
        print_line(PRINT_NOTICE, "git cannot read your configuration, and so will fail inside; "
                                 "'git config --list' outside says why");
    else
        add_entries(global, builder, &roots, buf_slice(&answer));
}

const struct git_entry *git_global_find(const struct git_global *global, const char *key)
{
    const struct git_entry *last = NULL;

    FOR_EACH (entry, *global)
        if (strcmp(entry->key, key) == 0)
            last = entry;
    return last;
}

const char *git_global_value(const struct git_global *global, const char *key)
{
    const struct git_entry *entry = git_global_find(global, key);

    return entry && entry->value && *entry->value ? entry->value : NULL;
}

char *git_global_path(const struct view_builder *builder, const char *value)
{
    return slice_starts(slice_of(value), S("~/")) ? mem_format("%s%s", builder->home, value + 1)
                                                  : mem_strdup(value);
}

bool git_global_may_name(const struct view_builder *builder, const struct git_entry *entry,
                         const char *path)
{
    AUTO_FREE char *real = path_destination(path);

    return settings_source_is_granted(builder, real) ||
           (entry->is_sound && view_builder_may_choose(builder, entry->file, real));
}

void git_global_free(struct git_global *global)
{
    FOR_EACH (entry, *global) {
        if (entry->value)
            explicit_bzero(entry->value, strlen(entry->value));
        free(entry->value);
        free(entry->key);
        free(entry->file);
    }
    free(global->items);
}
