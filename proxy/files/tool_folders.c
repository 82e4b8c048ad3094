/* A version manager takes any folder among its versions for an installed one, and a mount leaves an
 * empty folder in the private home. So its versions are shown as one folder. The other tools look
 * for a file in each, and theirs are shown one by one, so that they can install more inside. */
#include "files/tool_folders.h"

#include "base/dir_walk.h"
#include "base/path.h"
#include "redact/variables.h"

#define RBENV_PARTS "{version,versions,versions/*}"
#define FNM_PARTS   "{aliases,node-versions}"

static const struct tool_folder {
    const char *variable, *usual;
    const char *parts;        /* for dir_match(). A version may be a link to another installation */
    const char *interpreters; /* the folder that holds them; or NULL */
} folders[] = {
    {"MISE_DATA_DIR", ".local/share/mise", "{installs,plugins,shims,installs/*/*}", "installs"},
    {"ASDF_DATA_DIR", ".asdf", "{installs,plugins,shims,installs/*/*}", "installs"},
    {"PYENV_ROOT", ".pyenv", RBENV_PARTS, "versions"},
    {"RBENV_ROOT", ".rbenv", RBENV_PARTS, "versions"},
    {"NODENV_ROOT", ".nodenv", RBENV_PARTS, "versions"},
    {"GOENV_ROOT", ".goenv", RBENV_PARTS, NULL},
    {"JENV_ROOT", ".jenv", RBENV_PARTS, NULL},
    {"NVM_DIR", ".nvm", "{nvm.sh,nvm-exec,bash_completion,alias,versions}", "versions"},
    {"FNM_DIR", ".local/share/fnm", FNM_PARTS, "node-versions"},
    {NULL, ".fnm", FNM_PARTS, "node-versions"},
    {"VOLTA_HOME", ".volta", "{bin,layout.v*,tools/{image,shared,user,inventory}}", NULL},
    {"RUSTUP_HOME", ".rustup", "{settings.toml,toolchains,toolchains/*}", NULL},
    {"SDKMAN_DIR", ".sdkman",
     "{bin,contrib,libexec,src,etc/config,var/{candidates,platform,version},"
     "candidates,candidates/*/*}",
     NULL},
    {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "{cpython,pypy,graalpy}-*", ""},
    {"PNPM_HOME", ".local/share/pnpm", "global", NULL},
    {"COREPACK_HOME", ".cache/node/corepack", "v1/*/[0-9]*", NULL},
    {"PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright",
     "{chromium,ffmpeg,firefox,webkit}*-[0-9]*/INSTALLATION_COMPLETE", NULL},
    {"PUPPETEER_CACHE_DIR", ".cache/puppeteer", "{chrom*,firefox}/linux*", NULL},
    {"CYPRESS_CACHE_FOLDER", ".cache/Cypress", "[0-9]*/Cypress", NULL},
    {NULL, "sdk", "go1*/.unpacked-success", NULL},
    {NULL, ".terminfo", "?", NULL},
    {NULL, ".local/share", "{fonts,man}", NULL},
    {NULL, ".fonts", ".", NULL},
};

/* A part with such a name stands for its folder, in which the installer writes it last. */
static const char *const receipts[] = {"INSTALLATION_COMPLETE", ".unpacked-success"};

/* These hold interpreters too, but are shown only as far as a virtual environment needs them. */
static const char *const other_interpreters[] = {
    ".conda/envs", ".local/share/mamba/envs",      ".local/share/pdm/python", ".rye/py",
    "anaconda3",   ".local/share/pypoetry/python", "micromamba/envs",         "miniconda3",
    "miniforge3",
};

static const char *path_variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;

    return value && value[0] == '/' ? value : NULL;
}

/* For free(); or NULL. */
static char *moved_by_xdg(const char *usual)
{
    static const char *const bases[][2] = {
        {".cache/", "XDG_CACHE_HOME"},
        {".config/", "XDG_CONFIG_HOME"},
        {".local/share/", "XDG_DATA_HOME"},
        {".local/state/", "XDG_STATE_HOME"},
    };

    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        struct slice rest = slice_of(usual);
        const char *base =
            slice_skip(&rest, slice_of(bases[i][0])) ? path_variable(bases[i][1]) : NULL;

        if (base)
            return mem_format("%s/%s", base, rest.ptr);
    }
    return NULL;
}

char *tool_folder_find(const char *home, const char *variable, const char *usual)
{
    const char *named = path_variable(variable);
    char *folder = named ? mem_strdup(named) : moved_by_xdg(usual);

    return folder ? folder : mem_format("%s/%s", home, usual);
}

void tool_folder_export(const char *home, const char *variable, const char *usual,
                        struct strings *variables)
{
    AUTO_FREE char *moved = variable && !getenv(variable) ? moved_by_xdg(usual) : NULL;

    if (moved && !path_is_within(moved, home) && !variables_find(variables, slice_of(variable)))
        VEC_PUSH(*variables, mem_format("%s=%s", variable, moved));
}

static void add_part(struct strings *parts, const char *path)
{
    bool is_receipt = false;

    for (size_t i = 0; i < COUNT_OF(receipts); i++)
        is_receipt |= strcmp(path_name(path), receipts[i]) == 0;
    VEC_PUSH(*parts, is_receipt ? path_parent(path) : mem_strdup(path));
}

void tool_folders_list(const char *home, struct strings *parts, struct strings *variables)
{
    for (const struct tool_folder *row = folders; row < folders + COUNT_OF(folders); row++) {
        AUTO_FREE char *folder = tool_folder_find(home, row->variable, row->usual);
        CLEANUP(strings_free) struct strings found = dir_match(folder, row->parts);

        FOR_EACH (path, found)
            add_part(parts, *path);
        if (found.count)
            tool_folder_export(home, row->variable, row->usual, variables);
    }
}

/* A variable may name a folder in the project, which a run could have replaced with a link. */
static bool is_below(const struct view_builder *builder, const char *path, const char *folder,
                     const char *name)
{
    AUTO_FREE char *named = mem_format("%s/%s", folder, name);
    AUTO_RESOLVED_PATH struct resolved_path resolved;

    return path_resolve(&resolved, named) && !view_builder_doubtful_link(builder, &resolved) &&
           path_is_within(path, resolved.end);
}

bool tool_folders_have_interpreter(const struct view_builder *builder, const char *path)
{
    const char *home = builder->home;

    for (const struct tool_folder *row = folders; row < folders + COUNT_OF(folders); row++) {
        AUTO_FREE char *folder = tool_folder_find(home, row->variable, row->usual);

        if (row->interpreters && is_below(builder, path, folder, row->interpreters))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(other_interpreters); i++)
        if (is_below(builder, path, home, other_interpreters[i]))
            return true;
    return false;
}
