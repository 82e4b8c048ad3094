#include "home/seed_changes.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/erase.h"
#include "base/file.h"
#include "base/print.h"
#include "creds/secret.h"
#include "home/config_file.h"
#include "home/config_merge.h"
#include "home/file_access.h"
#include "registry/settings_tree.h"

/* In the records: RUNS/XXXXXX/FILES is the run's SANDBOX_HOME_FILES, and STARTED says how each file
 * there began. */
#define RUNS    "seeds"
#define FILES   "files"
#define STARTED "started.json"

#define DAMAGED_SUFFIX ".damaged"

static const struct tool_file {
    struct slice end;
    enum config_syntax syntax;
} tool_files[] = {
    {S_INIT(".npmrc"), CONFIG_INI},        {S_INIT("/pnpm/rc"), CONFIG_INI},
    {S_INIT("/go/env"), CONFIG_INI},       {S_INIT("/pip.conf"), CONFIG_INI},
    {S_INIT(".yarnrc"), CONFIG_YARNRC},    {S_INIT(".yarnrc.yml"), CONFIG_YAML},
    {S_INIT(".condarc"), CONFIG_YAML},     {S_INIT("/pnpm/config.yaml"), CONFIG_YAML},
    {S_INIT(".bunfig.toml"), CONFIG_TOML}, {S_INIT(".cargo/config.toml"), CONFIG_TOML},
    {S_INIT("/uv.toml"), CONFIG_TOML},
};

static const struct tool_file *tool_file_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tool_files); i++)
        if (slice_ends(slice_of(name), tool_files[i].end))
            return &tool_files[i];
    return NULL;
}

static cJSON *parse(const char *name, struct slice text)
{
    size_t line;

    return config_file_parse(tool_file_of(name)->syntax, text, &line);
}

/* A file that is damaged is kept under another name, and counts as empty. */
static cJSON *read_lasting(const struct home *home, const char *name, struct error *error)
{
    AUTO_FREE char *own = mem_format("%s" HOME_FILE_OWN_SUFFIX, name);
    AUTO_BUF struct buf text = {0};
    cJSON *tree =
        home_access_read(home, own, SEED_CHANGES_MAX, &text) ? parse(name, buf_slice(&text)) : NULL;

    if (tree || !home_access_exists(home, own, NULL))
        return tree ? tree : json_new_object();
    print_line(PRINT_ERROR,
               "warning: %s/%s is damaged or too long, so it does not apply; it is kept "
               "with " DAMAGED_SUFFIX " after its name",
               home->folder, own);
    return home_access_set_aside(home, own, DAMAGED_SUFFIX, error) ? json_new_object() : NULL;
}

/* A tool that saves by a rename has put a plain file in the place of the link. */
static bool read_final(const struct home *home, const struct home *files, const cJSON *started,
                       struct buf *text, bool *is_in_home)
{
    *is_in_home = home_access_exists(home, started->string, NULL);
    return *is_in_home ? home_access_read(home, started->string, USER_FILE_MAX, text)
                       : home_access_read(files, path_name(json_text(started, "inside")),
                                          USER_FILE_MAX, text);
}

static bool keep_damaged(const struct home *home, const char *name, struct slice text,
                         struct error *error)
{
    AUTO_FREE char *kept = mem_format("%s" DAMAGED_SUFFIX, name);

    print_line(PRINT_ERROR,
               "warning: the command left ~/%s damaged or too long, so its changes do not last; it "
               "is kept as %s/%s",
               name, home->folder, kept);
    return home_access_set_aside(home, kept, ".old", error) &&
           home_access_write(home, kept, text, error);
}

static bool carry(const struct home *home, const cJSON *started, struct slice text,
                  struct error *error)
{
    const char *name = started->string;
    AUTO_FREE char *lasting = mem_format("%s" HOME_FILE_OWN_SUFFIX, name);
    AUTO_SECRET_JSON cJSON *seed = parse(name, slice_of(json_text(started, "seed")));
    AUTO_SECRET_JSON cJSON *before = parse(name, slice_of(json_text(started, "given")));
    AUTO_SECRET_JSON cJSON *now = text.len <= SEED_CHANGES_MAX ? parse(name, text) : NULL;
    AUTO_BUF struct buf merged = {0};

    if (!now || !before)
        return keep_damaged(home, name, text, error);
    config_subtract(before, seed);
    config_subtract(now, seed);
    if (config_equal(before, now))
        return true;

    AUTO_SECRET_JSON cJSON *own = read_lasting(home, name, error);

    if (!own)
        return false;
    config_apply_changes(own, before, now);
    config_file_print(&merged, tool_file_of(name)->syntax, own);
    return home_access_write(home, lasting, buf_slice(&merged), error);
}

static bool carry_all(const struct home *home, const char *folder, struct error *error)
{
    AUTO_FREE char *list = mem_format("%s/" STARTED, folder);
    AUTO_FREE char *path = mem_format("%s/" FILES, folder);
    AUTO_BUF struct buf listed = {0};
    AUTO_SECRET_JSON cJSON *all =
        file_read(list, SIZE_MAX, &listed, error) ? json_parse_object(buf_slice(&listed)) : NULL;

    chmod(path, 0700); /* the workload may have shut it */

    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);

    FOR_EACH_MEMBER (started, all) {
        AUTO_BUF struct buf text = {0};
        const char *inside = json_text(started, "inside");
        bool is_in_home;

        if (!inside || !tool_file_of(started->string) ||
            !read_final(home, &(struct home){.fd = fd}, started, &text, &is_in_home))
            continue;
        if ((!slice_equal(buf_slice(&text), slice_of(json_text(started, "given"))) &&
             !carry(home, started, buf_slice(&text), error)) ||
            (is_in_home && !home_access_link(home, started->string, inside, error)))
            return false;
    }
    return erase_tree(folder, error);
}

static void finish(const struct home *home, const char *folder)
{
    struct error error;

    if (!carry_all(home, folder, &error))
        print_line(PRINT_ERROR, "warning: settings that were changed inside are not saved yet: %s",
                   error.text);
}

static bool recover(void *home, const char *runs, const char *name, UNUSED unsigned char type)
{
    AUTO_FREE char *folder = mem_format("%s/%s", runs, name);
    struct error ignored;
    AUTO_CLOSE int records = home_lock_records(home, &ignored);
    AUTO_CLOSE int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (flock(lock, LOCK_EX | LOCK_NB) == 0)
        finish(home, folder);
    return false;
}

void seed_changes_recover(const struct home *home)
{
    AUTO_FREE char *runs = mem_format("%s/" RUNS, home->records);

    dir_walk(runs, 1, recover, &(struct home){home->folder, home->path, home->records, home->fd});
}

/* The seed's lines come last, where they win even under a spelling that is not known here. */
static bool add_lasting(struct initial_file *file, const struct home *home, cJSON *started,
                        struct error *error)
{
    AUTO_SECRET_JSON cJSON *seed = parse(file->name, buf_slice(&file->text));
    AUTO_SECRET_JSON cJSON *own = read_lasting(home, file->name, error);

    if (!own || !seed)
        return own != NULL;

    cJSON *entry = json_set(started, file->name, json_new_object());

    json_set_text(entry, "inside", file->inside);
    json_set_text(entry, "seed", buf_string(&file->text));
    config_subtract(own, seed);
    if (own->child) {
        config_override(own, seed);
        buf_clear(&file->text);
        config_file_print(&file->text, tool_file_of(file->name)->syntax, own);
    }
    json_set_text(entry, "given", buf_string(&file->text));
    return true;
}

static bool make_folder(struct seed_changes *changes, const struct home *home, struct error *error)
{
    AUTO_FREE char *folder = mem_format("%s/" RUNS "/XXXXXX", home->records);
    AUTO_FREE char *runs = path_parent(folder);

    if (!file_make_folders(runs, error))
        return false;
    if (!mkdtemp(folder) || (changes->lock = open(folder, O_RDONLY | O_CLOEXEC)) < 0)
        return error_errno(error, "cannot make a folder in %s", runs);
    flock(changes->lock, LOCK_EX);
    changes->folder = STEAL(folder);
    return true;
}

bool seed_changes_begin(struct seed_changes *changes, struct initial_files *home_files,
                        const struct home *home, struct view *view, struct error *error)
{
    AUTO_SECRET_JSON cJSON *started = json_new_object();
    AUTO_CLOSE int records = -1;

    FOR_EACH (file, *home_files) {
        if (file->once || !tool_file_of(file->name))
            continue;
        if ((records < 0 && (records = home_lock_records(home, error)) < 0) ||
            !add_lasting(file, home, started, error))
            return false;
    }
    if (!started->child)
        return true;
    if (!make_folder(changes, home, error))
        return false;

    AUTO_FREE char *list = mem_format("%s/" STARTED, changes->folder), *text = json_print(started);
    AUTO_FREE char *files = mem_format("%s/" FILES, changes->folder);

    view_add(view, VIEW_HOME, SANDBOX_HOME_FILES, files);
    return file_replace_unsynced(list, slice_of(text), error) && file_make_folders(files, error);
}

void seed_changes_end(struct seed_changes *changes, const struct home *home)
{
    struct error ignored;

    if (!changes->folder)
        return;

    AUTO_CLOSE int records = home_lock_records(home, &ignored);

    finish(home, changes->folder);
    fd_close(&changes->lock);
    free(STEAL(changes->folder));
}
