#include "tool_settings/pnpm_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/file.h"
#include "files/tool_folders.h"
#include "registry/tool_config.h"
#include "registry/yaml.h"
#include "tool_settings/settings_source.h"

/* In the private home, for a store whose path is not there. */
#define OWN_STORE ".local/share/pnpm-store"

static const struct strings nothing_writable;

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);

    return access(path, F_OK) == 0;
}

static bool is_sound(const struct view_builder *builder, const char *path)
{
    return settings_source_judge(builder, path) == SOURCE_SOUND;
}

static void read_yaml(struct tool_config *settings, const char *path)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    const char *problem;
    struct error ignored;
    size_t line;
    cJSON *root = tool_config_read_text(settings, path, &text, &ignored)
                      ? yaml_parse_mapping(buf_slice(&text), &line, &problem)
                      : NULL;

    if (json_text(root, "storeDir"))
        tool_config_add(settings, S("store-dir"), slice_of(json_text(root, "storeDir")), path);
    cJSON_Delete(root);
}

/* The store that the user's settings name, for free(); or NULL. A file that cannot be read stops
 * the run later, when its other settings are copied. */
static char *find_named(const struct view_builder *builder)
{
    static const char *const variables[] = {"NPM_CONFIG_STORE_DIR", "npm_config_store_dir",
                                            "PNPM_CONFIG_STORE_DIR", "pnpm_config_store_dir"};
    CLEANUP(tool_config_free) struct tool_config settings = {.writable = &nothing_writable};
    AUTO_FREE char *rc = settings_source_in_config(builder, "pnpm/rc");
    AUTO_FREE char *yaml = settings_source_in_config(builder, "pnpm/config.yaml");
    AUTO_FREE char *npmrc = mem_format("%s/.npmrc", builder->home);
    const char *const files[] = {rc, npmrc};
    AUTO_BUF struct buf path = {0};
    struct error ignored;

    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (is_sound(builder, files[i]) &&
            !tool_config_add_file(&settings, files[i], NULL, DIALECT_PLAIN, &ignored))
            return NULL;
    if (is_sound(builder, yaml))
        read_yaml(&settings, yaml);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        tool_config_add_variable(&settings, variables[i], "store-dir");

    const struct user_setting *setting = tool_config_find(&settings, "store-dir");
    struct slice value = slice_of(setting ? setting->value : NULL);

    if (slice_skip(&value, S("~/")))
        buf_format(&path, "%s/", builder->home);
    tool_config_expand(&path, value, "${");
    return setting ? slice_dup(buf_slice(&path)) : NULL;
}

static dev_t device_of(const char *path)
{
    AUTO_FREE char *at = mem_strdup(path);
    struct stat info = {0};

    while (stat(at, &info) != 0 && strcmp(at, "/") != 0) {
        AUTO_FREE char *inner = at;

        at = path_parent(inner);
    }
    return info.st_dev;
}

/* pnpm links files from its store. So for a project on another file system than the usual store, it
 * makes one in the highest folder there that the user can write. */
static char *find_default(const struct view_builder *builder)
{
    AUTO_FREE char *data = tool_folder_find(builder->home, "PNPM_HOME", ".local/share/pnpm");
    AUTO_FREE char *at = mem_strdup(builder->cwd), *highest = NULL;
    dev_t device = device_of(builder->cwd);

    while (device != device_of(data) && strcmp(at, "/") != 0) {
        AUTO_FREE char *inner = at;

        at = path_parent(inner);
        if (device_of(at) == device && access(at, W_OK) == 0) {
            free(highest);
            highest = mem_strdup(at);
        }
    }
    return highest ? mem_format("%s/.pnpm-store", highest) : mem_format("%s/store", data);
}

/* From pnpm 11 on, the programs that `pnpm add --global` installs are unpacked in the store. */
static void show_global_packages(struct view_builder *builder, const char *store)
{
    AUTO_FREE char *data = tool_folder_find(builder->home, "PNPM_HOME", ".local/share/pnpm");
    CLEANUP(strings_free) struct strings versions = dir_match(data, "global/v[0-9]*");

    FOR_EACH (version, versions) {
        AUTO_FREE char *links = mem_format("%s/%s/links", store, path_name(*version));
        AUTO_FREE char *real = path_real(links);

        if (real && strcmp(real, links) == 0 && view_builder_shows(builder, *version))
            view_add(&builder->view, VIEW_READ, links, NULL);
    }
}

/* The user's store is covered even where it would be shown, since it has other projects' packages.
 * Only a grant leaves it in view. */
static bool cover(struct view_builder *builder, const struct home *home, const char *store,
                  struct error *error)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    AUTO_FREE char *real = path_destination(store);
    bool exists = path_resolve(&resolved, store);

    if (view_builder_doubtful_link(builder, &resolved) || view_is_reserved(real) ||
        path_is_within(builder->cwd, real) || path_is_within(home->path, real))
        return true;
    view_add_links(&builder->view, &resolved);

    const struct view_entry *entry = view_at(&builder->view, real);

    if (entry &&
        (entry->kind == VIEW_READ ? strcmp(entry->path, real) == 0
                                  : entry->kind != VIEW_SCRATCH && entry->kind != VIEW_HOME))
        return true;

    bool is_in_home = entry && entry->kind == VIEW_HOME, is_shown = view_is_hosts(entry);

    show_global_packages(builder, real);

    /* Nothing can be mounted in one of the host's folders but on a name that is there. */
    if (is_in_home || (is_shown && !exists && mkdir(real, 0777) != 0))
        return true;

    AUTO_CLOSE int own = path_force_folders(home->fd, S(OWN_STORE));
    AUTO_FREE char *source = mem_format("%s/" OWN_STORE, home->folder);

    if (own < 0)
        return error_errno(error, "cannot make %s for pnpm's store", source);
    view_add(&builder->view, VIEW_HOME, real, source);
    return true;
}

static bool may_use_pnpm(const struct view_builder *builder)
{
    AUTO_FREE char *data = tool_folder_find(builder->home, "PNPM_HOME", ".local/share/pnpm");

    return has(builder->cwd, "package.json") || has(builder->cwd, "pnpm-workspace.yaml") ||
           has(data, ".");
}

bool pnpm_store_provide(char **store, struct view_builder *builder, const struct home *home,
                        bool has_npm_preset, struct error *error)
{
    if (!builder->home || !(has_npm_preset || may_use_pnpm(builder)))
        return true;
    *store = find_named(builder);
    if (!*store)
        *store = find_default(builder);
    return **store != '/' || cover(builder, home, *store, error);
}
