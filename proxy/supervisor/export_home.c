#include "supervisor/export_home.h"

#include <dirent.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/path.h"
#include "home/initial_files.h"

/* In a home: the last text that keymoat put in each file, which tells it from the user's own. */
#define RECORDS ".keymoat-seeded"

/* Where a variable has moved the files whose names start with `prefix`: its value takes the place
 * of the `replaced` part. */
static const struct moved_folder {
    const char *prefix, *replaced, *variable;
} moved_folders[] = {
    {".config/", ".config/", "XDG_CONFIG_HOME"},   {".cargo/", ".cargo/", "CARGO_HOME"},
    {".claude/", ".claude/", "CLAUDE_CONFIG_DIR"}, {".claude.json", "", "CLAUDE_CONFIG_DIR"},
    {".codex/", ".codex/", "CODEX_HOME"},          {".gemini/", "", "GEMINI_CLI_HOME"},
    {".gradle/", ".gradle/", "GRADLE_USER_HOME"},  {0},
};

/* A variable can name this for any user, even one with no home. It takes the place of the system's
 * file, which is in one of two places. git passes over an include that is absent. */
static const char gitconfig[] = "[include]\n"
                                "\tpath = /etc/gitconfig\n"
                                "\tpath = /usr/local/etc/gitconfig\n"
                                "\tpath = home/" EXPORT_HOME_GIT_SETTINGS "\n";

/* A file that cannot be written is reported by the command that fails, and the workload starts. */
static const char seeding[] =
    "\n"
    "# An image may be run as a user who has no home, or with a read-only one.\n"
    "keymoat_is_home() { mkdir -p \"$1\" 2>/dev/null && [ -w \"$1\" ]; }\n"
    "keymoat_is_home \"$HOME\" || ! keymoat_is_home \"${TMPDIR:-/tmp}/home-$(id -u)\" ||\n"
    "    export HOME=\"${TMPDIR:-/tmp}/home-$(id -u)\"\n"
    "\n"
    "keymoat_is_same() { [ -f \"$2\" ] && [ \"$(cat \"$1\")\" = \"$(cat \"$2\")\" ]; }\n"
    "keymoat_copy() { mkdir -p \"${2%/*}\" && cat \"$1\" >\"$2\"; }\n"
    "\n"
    "# Usage: keymoat_seed once|always NAME. The last copy tells our text from the user's own.\n"
    "keymoat_seed() (\n"
    "    new=$keymoat_folder/home/$2 last=$HOME/" RECORDS "/$2\n"
    "    file=$(keymoat_place \"$2\")\n"
    "    if [ -e \"$file\" ] || [ -h \"$file\" ]; then\n"
    "        if [ \"$1\" = once ] || keymoat_is_same \"$new\" \"$last\"; then exit; fi\n"
    "        if ! keymoat_is_same \"$file\" \"$last\"; then\n"
    "            own=$file" HOME_FILE_OWN_SUFFIX "\n"
    "            while [ -e \"$own\" ]; do own=$own" HOME_FILE_OWN_SUFFIX "; done\n"
    "            mv \"$file\" \"$own\" || exit\n"
    "            printf 'keymoat: the policy has a %s, so yours is now %s\\n' \"$2\" \"$own\" >&2\n"
    "        fi\n"
    "    fi\n"
    "    keymoat_copy \"$new\" \"$file\" && keymoat_copy \"$new\" \"$last\"\n"
    ")\n"
    "\n";

static void add_place_function(struct buf *out)
{
    buf_add(out, S("\nkeymoat_place() {\n    case $1 in\n"));
    for (const struct moved_folder *moved = moved_folders; moved->prefix; moved++)
        buf_format(out, "    %s*) printf %%s \"${%s:-$HOME/%s}/${1#%s}\" ;;\n", moved->prefix,
                   moved->variable, moved->replaced, moved->replaced);
    buf_add(out, S("    *) printf %s \"$HOME/$1\" ;;\n    esac\n}\n"));
}

/* An empty file would only displace the image's own. */
static bool is_exported(const struct initial_file *file)
{
    return buf_len(&file->text) > 0;
}

/* The user's own settings for git can stay, since `gitconfig` leads it to ours. */
static void add_seed_calls(struct buf *out, const struct initial_files *files)
{
    FOR_EACH (file, *files) {
        if (!is_exported(file))
            continue;
        buf_format(out, "keymoat_seed %s ",
                   file->once || strcmp(file->name, EXPORT_HOME_GIT_SETTINGS) == 0 ? "once"
                                                                                   : "always");
        escape_shell_word(out, slice_of(file->name));
        buf_add_byte(out, '\n');
    }
}

static bool write_script(const char *folder, const char *seen, const struct initial_files *files,
                         struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/enter", folder);
    AUTO_BUF struct buf text = {0}, calls = {0};

    add_seed_calls(&calls, files);
    buf_add(&text, S("#!/bin/sh\n"
                     "# Runs a command with the variables and the home files that keymoat has for "
                     "it.\n"
                     "[ $# -gt 0 ] || { echo \"usage: $0 COMMAND [ARGUMENT...]\" >&2; exit 2; }\n"
                     "keymoat_folder="));
    escape_shell_word(&text, slice_of(seen));
    buf_add(&text, S("\n. \"$keymoat_folder/env.sh\"\n"));
    if (buf_len(&calls)) {
        add_place_function(&text);
        buf_format(&text, "%s%s", seeding, buf_string(&calls));
    }
    buf_add(&text, S("exec \"$@\"\n"));
    return file_replace(path, buf_slice(&text), 0755, error);
}

static bool write_file(const char *home, const struct initial_file *file, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/%s", home, file->name);
    AUTO_FREE char *parent = path_parent(path);

    return file_make_public_folders(parent, error) &&
           file_replace(path, buf_slice(&file->text), 0644, error);
}

/* The last export's files are known from its own folder, so they go even after a restart. */
struct sweep {
    const char *home;
    const struct initial_files *files;
};

static bool remove_if_stale(void *context, const char *folder, const char *name, unsigned char type)
{
    const struct sweep *sweep = context;
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);

    if (type == DT_DIR)
        return true;
    FOR_EACH (file, *sweep->files)
        if (is_exported(file) && strcmp(file->name, path + strlen(sweep->home) + 1) == 0)
            return false;
    unlink(path);
    return false;
}

/* Files are removed from `home`, so it must not be a folder that someone else has filled. */
static bool claim_home(const char *folder, const char *home, struct error *error)
{
    AUTO_FREE char *path = mem_format("%s/gitconfig", folder);
    AUTO_FREE char *target = path_read_link(home);

    if (target || (file_is_absent(path) && !file_is_absent(home)))
        return error_set(error, "%s is not keymoat's: export to a folder of its own", home);
    return file_replace(path, slice_of(gitconfig), 0644, error) &&
           file_make_public_folders(home, error);
}

bool export_home_write(const char *folder, const char *seen, const struct tenant *tenant,
                       struct error *error)
{
    AUTO_FREE char *home = mem_format("%s/home", folder);
    CLEANUP(initial_files_free) struct initial_files files = {0};

    if (!claim_home(folder, home, error))
        return false;
    initial_files_add_policy(&files, &tenant->config->sandbox, tenant->keyring);
    dir_walk(home, SIZE_MAX, remove_if_stale, &(struct sweep){home, &files});
    FOR_EACH (file, files)
        if (is_exported(file) && !write_file(home, file, error))
            return false;
    return write_script(folder, seen, &files, error);
}

void export_home_list_variables(const struct tenant *tenant, const char *seen,
                                struct strings *variables)
{
    FOR_EACH (file, tenant->config->sandbox.home_files) {
        if (strcmp(file->path, EXPORT_HOME_GIT_SETTINGS) == 0) {
            VEC_PUSH(*variables, mem_format("GIT_CONFIG_SYSTEM=%s/gitconfig", seen));
            return;
        }
    }
}
