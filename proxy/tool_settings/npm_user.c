#include "tool_settings/npm_user.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/escape.h"
#include "redact/variables.h"
#include "registry/tool_config.h"
#include "tool_settings/npm_safety.h"
#include "tool_settings/settings_source.h"

/* For the reader of settings, once settings_source_judge() has had its say. */
static const struct strings nothing_writable;

static bool is_usable(const struct view_builder *builder, const char *path)
{
    enum settings_source standing = path ? settings_source_judge(builder, path) : SOURCE_ABSENT;
    struct stat info;

    if (standing == SOURCE_DOUBTFUL)
        settings_source_say_ignored(path);
    return standing != SOURCE_ABSENT && standing != SOURCE_DOUBTFUL && stat(path, &info) == 0 &&
           S_ISREG(info.st_mode);
}

static bool pick(struct buf *out, const struct view_builder *builder, const char *path,
                 enum npm_format format, struct error *error)
{
    CLEANUP(buf_wipe) struct buf text = {0};

    if (is_usable(builder, path) &&
        !tool_config_read_text(&(struct tool_config){.writable = &nothing_writable}, path, &text,
                               error))
        return false;
    npm_safety_pick(out, buf_slice(&text), format);
    return true;
}

static void add_home_file(struct initial_files *home_files, const char *name, struct slice picked)
{
    if (picked.len)
        buf_add(initial_files_start(home_files, name), picked);
}

/* The key that a variable sets, if it is one of npm's. */
static bool parse_variable(const char *variable, struct slice *key, const char **value)
{
    *key = variable_name(variable);
    *value = variable[key->len] ? variable + key->len + 1 : "";
    return slice_equal_nocase(slice_take(key, strlen("npm_config_")), S("npm_config_")) && **value;
}

static const char *find_variable(const char *wanted)
{
    const char *value, *found = NULL;
    struct slice key;

    for (char **variable = environ; *variable; variable++)
        if (parse_variable(*variable, &key, &value) && slice_equal_nocase(key, slice_of(wanted)))
            found = value;
    return found;
}

/* These go in the file too, because --env-strict would drop them. */
static void pick_variables(struct buf *out)
{
    const char *value;
    struct slice key;

    for (char **variable = environ; *variable; variable++) {
        if (!parse_variable(*variable, &key, &value) || !npm_safety_is_key(key) ||
            strpbrk(value, "\r\n"))
            continue;
        for (size_t i = 0; i < key.len; i++)
            buf_add_byte(out, (char)(key.ptr[i] == '_' ? '-' : ascii_lower(key.ptr[i])));
        buf_format(out, "=%s\n", value);
    }
}

/* Where Node is installed, for free(); or NULL. A node that the workload could have put on PATH
 * does not count. */
static char *find_prefix(const struct view_builder *builder)
{
    for (struct slice rest = slice_of(getenv("PATH")), folder; rest.len;) {
        slice_split(&rest, ':', &folder);

        AUTO_FREE char *node = mem_format("%.*s/node", SLICE_ARG(folder));
        AUTO_FREE char *real =
            settings_source_judge(builder, node) == SOURCE_SOUND ? path_real(node) : NULL;
        AUTO_FREE char *bin = real ? path_parent(real) : NULL;

        if (bin)
            return path_parent(bin);
    }
    return NULL;
}

static char *expand_home(const struct view_builder *builder, const char *path)
{
    struct slice rest = slice_of(path);

    return slice_skip(&rest, S("~/")) || slice_skip(&rest, S("${HOME}/"))
               ? mem_format("%s/%s", builder->home, rest.ptr)
               : mem_strdup(path);
}

static const char *find_setting(const struct tool_config *settings, const char *key)
{
    const struct user_setting *setting = tool_config_find(settings, key);
    const char *value = find_variable(key);

    return value || !setting ? value : setting->value;
}

/* What `npm config set --global` writes, for free(); or NULL. The sandbox hides that file, since
 * it may hold a token. */
static char *find_global_file(const struct view_builder *builder, const char *users_file)
{
    CLEANUP(tool_config_free) struct tool_config settings = {.writable = &nothing_writable};
    enum settings_source standing = settings_source_judge(builder, users_file);
    struct error ignored;

    if ((standing == SOURCE_SOUND || standing == SOURCE_HIDDEN) && is_usable(builder, users_file) &&
        !tool_config_add_file(&settings, users_file, NULL, DIALECT_PLAIN, &ignored))
        return NULL;

    const char *file = find_setting(&settings, "globalconfig");
    const char *named = find_setting(&settings, "prefix");

    if (file)
        return expand_home(builder, file);

    AUTO_FREE char *prefix = named ? expand_home(builder, named) : find_prefix(builder);

    return prefix ? mem_format("%s/etc/npmrc", prefix) : NULL;
}

static bool add_npmrc(struct initial_files *home_files, struct strings *variables,
                      const struct view_builder *builder, const struct home *home,
                      struct error *error)
{
    const char *named = find_variable("userconfig"), *value;
    AUTO_FREE char *users_file = expand_home(builder, named ? named : "~/.npmrc");
    AUTO_FREE char *global_file = find_global_file(builder, users_file);
    AUTO_BUF struct buf picked = {0};
    struct slice key;

    if (!pick(&picked, builder, global_file, NPM_INI, error) ||
        !pick(&picked, builder, users_file, NPM_INI, error))
        return false;
    pick_variables(&picked);
    add_home_file(home_files, ".npmrc", buf_slice(&picked));
    if (!buf_len(&picked) || view_is_hosts(view_at(&builder->view, users_file)))
        return true;
    for (char **variable = environ; *variable; variable++)
        if (parse_variable(*variable, &key, &value) && slice_equal_nocase(key, S("userconfig")))
            VEC_PUSH(*variables,
                     mem_format("%.*s=%s/.npmrc", SLICE_ARG(variable_name(*variable)), home->path));
    return true;
}

bool npm_user_add_files(struct initial_files *home_files, struct strings *variables,
                        const struct view_builder *builder, const struct home *home,
                        const char *pnpm_store, struct error *error)
{
    static const struct {
        const char *name;
        enum npm_format format;
        const char *store_key; /* or NULL */
    } others[] = {
        {".config/pnpm/rc", NPM_INI, "store-dir="},
        {".config/pnpm/config.yaml", NPM_YAML, "storeDir: "},
        {".yarnrc", NPM_YARNRC, NULL},
        {".yarnrc.yml", NPM_YAML, NULL},
    };

    if (!builder->home)
        return true;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        struct slice rest = slice_of(others[i].name);
        AUTO_FREE char *path = slice_skip(&rest, S(".config/"))
                                   ? settings_source_in_config(builder, rest.ptr)
                                   : mem_format("%s/%s", builder->home, rest.ptr);
        AUTO_BUF struct buf picked = {0};

        if (!pick(&picked, builder, path, others[i].format, error))
            return false;
        if (pnpm_store && others[i].store_key) {
            buf_add(&picked, slice_of(others[i].store_key));
            escape_json(&picked, slice_of(pnpm_store));
            buf_add_byte(&picked, '\n');
        }
        add_home_file(home_files, others[i].name, buf_slice(&picked));

        /* An XDG_CONFIG_HOME within the home stays as it is inside, unless a policy removes it. */
        const char *name =
            path_is_within(path, builder->home) ? path + strlen(builder->home) + 1 : "";

        if (home_file_is_path(slice_of(name)) && strcmp(name, others[i].name) != 0)
            add_home_file(home_files, name, buf_slice(&picked));
    }
    return add_npmrc(home_files, variables, builder, home, error);
}
