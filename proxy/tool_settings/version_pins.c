#include "tool_settings/version_pins.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/escape.h"
#include "base/print.h"
#include "files/installation.h"
#include "files/tool_folders.h"
#include "project/host_file.h"
#include "redact/secret_names.h"
#include "redact/secret_values.h"
#include "registry/tool_config.h"
#include "tool_settings/mise_settings.h"
#include "tool_settings/settings_source.h"

/* Tools look for these in the working folder and in each above it. */
#define PLAIN_PINS                                                                        \
    "{.{bun,go,java,node,python,ruby,terraform}-version,.nvmrc,.sdkmanrc,.tool-versions," \
    "rust-toolchain,rust-toolchain.toml,.editorconfig}"
#define MISE_FOLDER_PINS "{config*.toml,mise*.toml,miserc.toml,*.lock,conf.d/*.toml}"
#define MISE_PINS        "{{,.,.config/}mise*.{toml,lock},{,.,.config/}mise/" MISE_FOLDER_PINS "}"

typedef void pin_filter(const struct version_pins *pins, const char *path, struct slice text,
                        struct buf *out);

/* A comment may hold anything, and nothing needs it. */
static void keep_lines(UNUSED const struct version_pins *pins, UNUSED const char *path,
                       struct slice text, struct buf *out)
{
    for (struct slice line; text.len;) {
        slice_split(&text, '\n', &line);
        for (size_t i = 0; i < line.len; i++)
            if (line.ptr[i] == '#' && (!i || line.ptr[i - 1] == ' ' || line.ptr[i - 1] == '\t'))
                line.len = i;
        if (line.len && !value_holds_secret(line))
            buf_format(out, "%.*s\n", SLICE_ARG(line));
    }
}

/* The rest of what `go env -w` writes is for the go preset, which can keep its passwords out. */
static void keep_go_settings(UNUSED const struct version_pins *pins, UNUSED const char *path,
                             struct slice text, struct buf *out)
{
    static const char kept[] = "GOTOOLCHAIN GOFLAGS GOEXPERIMENT GO111MODULE GOOS GOARCH GOAMD64 "
                               "GOARM GOARM64 CC CXX CGO_*";

    for (struct slice line; text.len;) {
        slice_split(&text, '\n', &line);
        if (name_is_in(kept, (struct slice){line.ptr, slice_find(line, '=')}) &&
            !value_holds_secret(line))
            buf_format(out, "%.*s\n", SLICE_ARG(line));
    }
}

static void keep_mise_settings(const struct version_pins *pins, const char *path, struct slice text,
                               struct buf *out)
{
    if (mise_settings_pick(out, path_name(path), text))
        view_builder_omit(pins->builder,
                          mem_format("the [env] of %s does not apply, since it may hold secrets; "
                                     "set what is needed with --env",
                                     path),
                          true);
}

static bool is_denied(const struct version_pins *pins, const char *path)
{
    AUTO_FREE char *at = path_destination(path);

    while (strcmp(at, "/") != 0 && !denials_match(pins->denials, at)) {
        AUTO_FREE char *inner = at;

        at = path_parent(inner);
    }
    return strcmp(at, "/") != 0;
}

static bool is_vacant(const struct version_pins *pins, const char *path)
{
    const struct view_entry *entry = view_at(&pins->builder->view, path);

    return !entry ||
           (!view_is_hosts(entry) && entry->kind != VIEW_MASK && entry->kind != VIEW_COPY);
}

/* A folder above the project may have been an earlier run's working folder, so no link there is
 * followed. Those of the home often lead into a repository of dotfiles. */
static bool is_sound(const struct version_pins *pins, const char *path, bool is_homes)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved;
    enum settings_source standing = settings_source_judge(pins->builder, path);

    return path_resolve(&resolved, path) &&
           (standing == SOURCE_SOUND || standing == SOURCE_EXPOSED) &&
           (is_homes ? !installation_doubtful_link(&resolved, pins->builder->home)
                     : strcmp(resolved.end, path) == 0);
}

/* Nothing is added to the rest of a checkout, which shows only what git holds. */
static void name_if_uncommitted(const struct version_pins *pins, const char *path)
{
    const char *top = pins->project->top;
    AUTO_FREE char *copy = mem_format("%s%s", pins->checkout, path + strlen(top));
    CLEANUP(buf_wipe) struct buf own = {0};
    AUTO_BUF struct buf shown = {0};

    if (!host_file_read(path, SETTINGS_BYTES_MAX, &own) ||
        (host_file_read(copy, SETTINGS_BYTES_MAX, &shown) &&
         slice_equal(buf_slice(&own), buf_slice(&shown))))
        return;
    view_builder_warn(pins->builder,
                      mem_format("%s is not as git holds it, so other versions or settings may "
                                 "apply inside; add --read %s",
                                 path, shell_word_of(top).text));
}

/* Copy `path` to `inside`, which is mostly the same. */
static void copy_pin(const struct version_pins *pins, const char *path, const char *inside,
                     bool is_homes, pin_filter *filter)
{
    static const struct strings nothing_writable;
    const char *home = pins->builder->home;
    CLEANUP(buf_wipe) struct buf text = {0};
    AUTO_BUF struct buf kept = {0};
    struct error error;
    struct stat info;

    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || is_denied(pins, path) ||
        !is_vacant(pins, inside))
        return;
    if (pins->checkout && path_is_within(inside, pins->project->top)) {
        name_if_uncommitted(pins, inside);
    } else if (!is_sound(pins, path, is_homes)) {
        settings_source_say_ignored(path);
    } else if (!tool_config_read_text(&(struct tool_config){.writable = &nothing_writable}, path,
                                      &text, &error)) {
        print_line(PRINT_NOTICE, "%s; it does not apply inside", error.text);
    } else {
        filter(pins, path, buf_slice(&text), &kept);
    }
    if (buf_len(&kept))
        buf_add(is_homes && path_is_within(inside, home)
                    ? initial_files_start(pins->home_files, inside + strlen(home) + 1)
                    : initial_files_start_elsewhere(pins->home_files, &pins->builder->view, inside),
                buf_slice(&kept));
}

/* Copy the files below `folder` that match, to the same names below `inside`. `seen` has the copies
 * that have been considered. */
static void copy_pins(const struct version_pins *pins, struct strings *seen, const char *folder,
                      const char *inside, const char *pattern, pin_filter *filter)
{
    CLEANUP(strings_free) struct strings found = dir_match(folder, pattern);
    bool is_homes =
        strcmp(folder, pins->builder->home) == 0 || !path_is_within(pins->builder->cwd, folder);

    FOR_EACH (path, found) {
        AUTO_FREE char *copy = mem_format("%s%s", inside, *path + strlen(folder));

        if (!strings_contain(seen, copy))
            copy_pin(pins, *path, copy, is_homes, filter);
        strings_add(seen, copy);
    }
}

static void copy_folder_pins(const struct version_pins *pins, struct strings *seen,
                             const char *folder, bool has_mise)
{
    copy_pins(pins, seen, folder, folder, PLAIN_PINS, keep_lines);
    if (has_mise)
        copy_pins(pins, seen, folder, folder, MISE_PINS, keep_mise_settings);
}

/* The copy has to be at the same path, so that path must be one without dots or doubled slashes. */
static char *tidy_path(const struct version_pins *pins, const char *path)
{
    const char *named_home = getenv("HOME");
    struct slice rest = slice_of(path), part;
    AUTO_BUF struct buf tidy = {0};

    if (named_home && *named_home == '/' && path_is_within(path, named_home)) {
        slice_take(&rest, strlen(named_home));
        buf_add(&tidy, slice_of(pins->builder->home));
    }
    while (tool_config_take_word(&rest, "/", &part)) {
        if (slice_equal(part, S("..")))
            return path_destination(path);
        if (!slice_equal(part, S(".")))
            buf_format(&tidy, "/%.*s", SLICE_ARG(part));
    }
    return slice_dup(buf_slice(&tidy));
}

/* A folder that XDG_CONFIG_HOME has moved out of the home is in its usual place inside, unless the
 * tool has a `variable` for it. */
static void copy_settings(const struct version_pins *pins, struct strings *seen,
                          const char *variable, const char *usual, const char *pattern,
                          pin_filter *filter)
{
    const char *home = pins->builder->home;
    AUTO_FREE char *named = tool_folder_find(home, variable, usual);
    AUTO_FREE char *path = tidy_path(pins, named);
    bool stays = variable || path_is_within(path, home) ||
                 view_is_writable(view_at(&pins->builder->view, path));
    AUTO_FREE char *inside = stays ? mem_strdup(path) : mem_format("%s/%s", home, usual);
    size_t count = seen->count;

    copy_pins(pins, seen, path, inside, pattern, filter);
    if (seen->count > count)
        tool_folder_export(home, variable, usual, pins->variables);
}

static void copy_named_file(const struct version_pins *pins, const struct strings *seen,
                            const char *variable, pin_filter *filter)
{
    const char *named = getenv(variable);
    AUTO_FREE char *path = named && *named == '/' ? tidy_path(pins, named) : NULL;

    if (path && !strings_contain(seen, path))
        copy_pin(pins, path, path, true, filter);
}

struct trusted_folders {
    const struct project *project;
    struct buf list;
};

static bool add_trusted(void *context, const char *folder, const char *name, unsigned char type)
{
    struct trusted_folders *trusted = context;
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    AUTO_FREE char *target = type == DT_LNK ? path_real(path) : NULL;
    const struct project *project = trusted->project;

    if (!target)
        return false;
    if (path_is_within(project->cwd, target) || path_is_within(target, project->top))
        buf_format(&trusted->list, ":%s", target);
    else if (project->repository && path_is_within(project->repository, target))
        buf_format(&trusted->list, ":%s", project->top);
    return false;
}

/* mise refuses a project's settings until the user has trusted them, and keeps a link for each that
 * has been. Its trust in a repository extends to the worktrees. */
static void carry_mise_trust(const struct version_pins *pins)
{
    AUTO_FREE char *state =
        tool_folder_find(pins->builder->home, "MISE_STATE_DIR", ".local/state/mise");
    AUTO_FREE char *links = mem_format("%s/trusted-configs", state);
    const char *own = getenv("MISE_TRUSTED_CONFIG_PATHS");
    struct trusted_folders trusted = {.project = pins->project};

    dir_walk(links, 1, add_trusted, &trusted);
    VEC_PUSH(*pins->variables,
             mem_format("MISE_TRUSTED_CONFIG_PATHS=" SANDBOX_HOME_FILES "%s%s%s",
                        buf_string(&trusted.list), own ? ":" : "", own ? own : ""));
    buf_free(&trusted.list);
}

void version_pins_add(const struct version_pins *pins)
{
    const char *home = pins->builder->home;
    CLEANUP(strings_free) struct strings seen = {0};

    if (!home)
        return;

    AUTO_FREE char *mise = tool_folder_find(home, "MISE_DATA_DIR", ".local/share/mise");
    bool has_mise = access(mise, F_OK) == 0;

    copy_folder_pins(pins, &seen, home, has_mise);
    for (AUTO_FREE char *folder = mem_strdup(pins->builder->cwd); strcmp(folder, "/") != 0;) {
        AUTO_FREE char *inner = folder;

        folder = path_parent(inner);
        if (strcmp(folder, home) != 0)
            copy_folder_pins(pins, &seen, folder, has_mise);
    }
    copy_pins(pins, &seen, home, home, "{.asdfrc,.inputrc}", keep_lines);
    copy_settings(pins, &seen, NULL, ".config/uv", ".python-version", keep_lines);
    copy_settings(pins, &seen, NULL, ".config/go", "env", keep_go_settings);
    copy_settings(pins, &seen, "COREPACK_HOME", ".cache/node/corepack", "lastKnownGood.json",
                  keep_lines);
    if (has_mise) {
        copy_settings(pins, &seen, "MISE_CONFIG_DIR", ".config/mise", MISE_FOLDER_PINS,
                      keep_mise_settings);
        copy_named_file(pins, &seen, "MISE_GLOBAL_CONFIG_FILE", keep_mise_settings);
        carry_mise_trust(pins);
    }
}
