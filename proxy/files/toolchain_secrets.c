/* An installation is too large to search at each start, so this looks where secrets are put: at its
 * top, at the tops of the installations that it holds, and in its tools' own settings. */
#include "files/toolchain_secrets.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/file.h"

static const char *const secret_names[] = {
    ".env",         ".env.*",      ".envrc",      "*.env",         ".git-credentials",
    ".netrc",       ".npmrc",      ".pypirc",     ".yarnrc*",      ".condarc",
    "condarc",      "pip.conf",    "credentials", "credentials.*", ".credentials*",
    "auth.json",    "token",       ".token",      "secrets",       ".secrets",
    "secrets.json", "secrets.y*l", "*.key",       "*key.pem",      "*.p12",
    "*.pfx",        "id_rsa",      "id_ecdsa",    "id_ed25519",    "postactivate",
    NULL,
};

/* Below the top: npm's, conda's variables and download addresses, a JDK's, and the variables of
 * rbenv and its kin. */
static const char *const secret_paths[] = {
    "etc/npmrc",
    "conda-meta/state",
    "etc/conda/activate.d/env_vars.sh",
    "pkgs/urls.txt",
    "pkgs/urls",
    "conf/management/jmxremote.password",
    "vars",
    NULL,
};

/* A tool may need these, and they seldom hold a credential. */
static const char *const settings[] = {
    ".git/config", "conf/settings.xml", "conf/tomcat-users.xml",      "etc/gemrc",
    "go.env",      "hooks.json",        "lib/node_modules/npm/npmrc", NULL,
};

static const char *const shared_settings[] = {".condarc",  ".env",     ".npmrc",
                                              "etc/npmrc", "pip.conf", NULL};

/* The installations that a folder holds, by the folder's name. The last row is for any other. */
static const char *const inner_installations[][2] = {
    {"installs", "*/*/"},
    {"candidates", "*/*/"},
    {"image", "*/*/"},
    {"versions", "{*,node/*,*/envs/*}/"},
    {"node-versions", "*/installation/"},
    {"plugins", "*/"},
    {NULL, "{envs/*,versions/*,versions/*/envs/*,installs/*/*,tools/image/*/*,plugins/*}/"},
};

struct listing {
    const struct view *view;
    struct strings *secrets;
    bool heeds_modes;
};

static bool line_has_credential(struct slice line)
{
    static const char *const words[] = {"_auth", "token", "password", "secret", "key="};
    bool in_authority = false;

    if (slice_starts(line, S("#")) || slice_starts(line, S(";")))
        return false;
    for (; line.len; slice_take(&line, 1)) {
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (slice_starts_nocase(line, slice_of(words[i])))
                return true;
        if (in_authority && line.ptr[0] == '@')
            return true;
        if (slice_starts(line, S("://"))) {
            slice_take(&line, 2);
            in_authority = true;
        } else if (line.ptr[0] == '/' || line.ptr[0] == ' ') {
            in_authority = false;
        }
    }
    return false;
}

/* Maven's settings come with examples of passwords, in comments. */
static void blank_xml_comments(char *text)
{
    for (char *start, *end; (start = strstr(text, "<!--")) && (end = strstr(start, "-->"));
         text = end)
        memset(start, ' ', (size_t)(end - start));
}

static bool has_credential(const char *path)
{
    AUTO_BUF struct buf content = {0};
    struct error ignored;

    if (!file_read(path, SANDBOX_CONFIG_MAX, &content, &ignored))
        return access(path, R_OK) == 0;
    if (slice_ends(slice_of(path), S(".xml")))
        blank_xml_comments((char *)buf_string(&content));
    for (struct slice rest = buf_slice(&content), line; rest.len;) {
        slice_split(&rest, '\n', &line);
        if (line_has_credential(slice_trim(line)))
            return true;
    }
    return false;
}

/* An empty file is left: npm ships one as its .npmrc, and may read it. */
static void add(const struct listing *listing, const char *folder, const char *name,
                bool needs_credential)
{
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    struct stat info;

    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return;

    const struct view_entry *entry = view_at(listing->view, path);

    if (!(entry && strcmp(entry->path, path) == 0) && (!needs_credential || has_credential(path)))
        strings_add(listing->secrets, path);
}

static void add_each(const struct listing *listing, const char *folder, const char *const *names,
                     bool needs_credential)
{
    for (; *names; names++)
        add(listing, folder, *names, needs_credential);
}

static bool has_secret_name(const char *name)
{
    for (const char *const *pattern = secret_names; *pattern; pattern++)
        if (strchr(*pattern, '*') ? fnmatch(*pattern, name, 0) == 0 : strcmp(*pattern, name) == 0)
            return true;
    return false;
}

/* A program may have any name, and `credentials.js` beside it is code. */
static bool is_code(const char *name, const struct stat *info)
{
    static const char *const endings[] = {".js", ".cjs", ".mjs", ".ts", ".py", ".rb", ".h", ".jar"};

    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (slice_ends(slice_of(name), slice_of(endings[i])))
            return true;
    return name[0] != '.' && info->st_mode & S_IXUSR;
}

static bool visit(void *context, const char *folder, const char *name, unsigned char type)
{
    const struct listing *listing = context;

    /* Of the thousands in a `lib`, nearly all are these. */
    if (type == DT_DIR || (slice_starts(slice_of(name), S("lib")) && strstr(name, ".so")))
        return false;

    bool is_named = has_secret_name(name);

    if (!is_named && (type != DT_REG || !listing->heeds_modes))
        return false;

    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    struct stat info;

    if (stat(path, &info) == 0 && !is_code(name, &info) &&
        (is_named || !(info.st_mode & (S_IRGRP | S_IROTH))))
        add(listing, folder, name, false);
    return false;
}

/* A private file in a folder that is not was made so on purpose, and not by a strict umask. */
static void list_top(struct listing *listing, const char *folder)
{
    struct stat info;

    listing->heeds_modes = stat(folder, &info) == 0 && info.st_mode & S_IROTH;
    dir_walk(folder, 1, visit, listing);
}

static void list_installation(struct listing *listing, const char *folder)
{
    list_top(listing, folder);
    add_each(listing, folder, secret_paths, false);
    add_each(listing, folder, settings, true);
}

static void list_package(struct listing *listing, const char *folder)
{
    add(listing, folder, ".env", false);
    add(listing, folder, ".npmrc", true);
}

/* A link is passed over: it is another name for one of them, or is listed when it is shown. */
static void list_below(struct listing *listing, const char *folder, const char *pattern,
                       void (*list)(struct listing *listing, const char *folder))
{
    CLEANUP(strings_free) struct strings found = dir_match(folder, pattern);
    struct stat info;

    FOR_EACH (path, found) {
        (*path)[strlen(*path) - slice_ends(slice_of(*path), S("/"))] = '\0';
        if (lstat(*path, &info) == 0 && S_ISDIR(info.st_mode))
            list(listing, *path);
    }
}

/* npm's, which are few. `folder` is their prefix, its `lib`, or the folder that holds them. */
static void list_global_packages(struct listing *listing, const char *folder)
{
    const char *rest = "/lib/node_modules";

    if (slice_ends(slice_of(folder), slice_of(rest)))
        rest = "";
    else if (slice_ends(slice_of(folder), S("/lib")))
        rest = "/node_modules";

    AUTO_FREE char *modules = mem_format("%s%s", folder, rest);

    add(listing, modules, "npm/npmrc", true);
    list_below(listing, modules, "{*,@*/*}/", list_package);
}

static void list_with_packages(struct listing *listing, const char *folder)
{
    list_installation(listing, folder);
    list_global_packages(listing, folder);
}

void toolchain_secrets_list(const struct view *view, const char *folder, struct strings *secrets)
{
    struct listing listing = {view, secrets, false};
    size_t row = 0;

    while (inner_installations[row][0] &&
           strcmp(inner_installations[row][0], path_name(folder)) != 0)
        row++;
    list_with_packages(&listing, folder);
    list_below(&listing, folder, inner_installations[row][1], list_with_packages);
}

void toolchain_secrets_list_shared(const struct view *view, const char *prefix,
                                   struct strings *secrets)
{
    const struct listing listing = {view, secrets, false};

    add_each(&listing, prefix, shared_settings, true);
    add_each(&listing, prefix, settings, true);
}
