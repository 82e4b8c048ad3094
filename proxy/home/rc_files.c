#include "home/rc_files.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/print.h"
#include "redact/secret_names.h"

#define PROFILES "/etc/profile.d"

#define NOT_SHOWN "your own ~/%s is not shown, since it may hold secrets; add --read ~/%s"

static const struct rc_file {
    const char *name;
    const char *readers; /* for name_is_in(); NULL for a shell that can say so itself */
} rc_files[] = {
    {".bashrc", NULL},        {".zshrc", NULL},
    {".config/fish", "fish"}, {".config/nvim", "nvim"},
    {".curlrc", "curl"},      {".emacs.d", "emacs"},
    {".gdbinit", "gdb"},      {".nanorc", "nano"},
    {".psqlrc", "psql"},      {".ssh/config", "ssh scp sftp"},
    {".tmux.conf", "tmux"},   {".vimrc", "vi vim"},
    {".wgetrc", "wget"},
};

/* It also keeps zsh from offering to set itself up for a new user. */
static void stand_in(struct initial_files *home_files, const char *name)
{
    AUTO_FREE char *text =
        mem_format("case $- in *i*) echo 'keymoat: " NOT_SHOWN "' >&2 ;; esac\n", name, name);

    initial_files_offer(home_files, name, slice_of(text));
}

static void name_if_hidden(struct initial_files *home_files, struct view_builder *builder,
                           const struct rc_file *file, const char *command)
{
    AUTO_FREE char *path = mem_format("%s/%s", builder->home, file->name);

    if (access(path, F_OK) != 0 || view_builder_shows(builder, path))
        return;

    char *text = mem_format(NOT_SHOWN, file->name, file->name);
    const char *slash = strrchr(command, '/');

    if (!file->readers)
        stand_in(home_files, file->name);
    else if (name_is_in(file->readers, slice_of(slash ? slash + 1 : command)))
        print_line(PRINT_NOTICE, "%s", text);
    view_builder_omit(builder, text, false);
}

static bool has_own_folder(const char *path)
{
    static const char usual[] = "/usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin "
                                "/usr/local/games /usr/games";

    for (struct slice rest = slice_of(path), folder; rest.len;) {
        slice_split(&rest, ':', &folder);
        if (!name_is_in(usual, folder))
            return true;
    }
    return false;
}

/* Agents run their commands in login shells. Debian's /etc/profile resets PATH, and leaves it to
 * the user's files to put their own tools before the system's again. */
static void restore_path(struct initial_files *home_files, const struct view_builder *builder,
                         const char *path)
{
    if (!has_own_folder(path) || access(PROFILES, R_OK | X_OK) != 0 ||
        !view_builder_shows(builder, PROFILES))
        return;

    struct buf *text = initial_files_start_in_system(home_files, PROFILES "/zz-keymoat.sh");

    buf_add(text, S("export PATH="));
    escape_shell_word(text, slice_of(path));
    buf_add_byte(text, '\n');
}

void rc_files_add(struct initial_files *home_files, struct view_builder *builder,
                  const char *command, const char *path)
{
    for (size_t i = 0; builder->home && i < COUNT_OF(rc_files); i++)
        name_if_hidden(home_files, builder, &rc_files[i], command);
    restore_path(home_files, builder, path);
}
