#include "tool_settings/rc_files.h"

#include <unistd.h>

#include "base/escape.h"
#include "redact/secret_names.h"

#define PROFILES "/etc/profile.d"

static const struct rc_file {
    const char *name;
    const char *readers; /* for name_is_in() */
    bool is_interactive; /* it is read only by a shell that has no arguments */
} rc_files[] = {
    {".bashrc", "bash", true},       {".zshrc", "zsh", true},
    {".config/fish", "fish", false}, {".config/nvim", "nvim", false},
    {".curlrc", "curl", false},      {".emacs.d", "emacs", false},
    {".gdbinit", "gdb", false},      {".nanorc", "nano", false},
    {".psqlrc", "psql", false},      {".ssh/config", "ssh scp sftp", false},
    {".tmux.conf", "tmux", false},   {".vimrc", "vi vim", false},
    {".wgetrc", "wget", false},
};

static void name_if_hidden(struct initial_files *home_files, struct view_builder *builder,
                           const struct rc_file *file, char *const *command)
{
    AUTO_FREE char *path = mem_format("%s/%s", builder->home, file->name);

    if (access(path, F_OK) != 0 || view_builder_shows(builder, path))
        return;

    char *text =
        mem_format("your own ~/%s is not shown, since it may hold secrets; add --read ~/%s",
                   file->name, file->name);
    const char *slash = strrchr(command[0], '/');

    if (name_is_in(file->readers, slice_of(slash ? slash + 1 : command[0])) &&
        !(file->is_interactive && command[1]))
        view_builder_warn(builder, text);
    else
        view_builder_omit(builder, text, false);
    if (strcmp(file->readers, "zsh") == 0)
        initial_files_offer(home_files, ".zshenv", S("# With no file, zsh asks to be set up.\n"));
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
                  char *const *command, const char *path, bool has_ssh_hosts)
{
    for (size_t i = 0; builder->home && i < COUNT_OF(rc_files); i++)
        if (!has_ssh_hosts || strcmp(rc_files[i].name, ".ssh/config") != 0)
            name_if_hidden(home_files, builder, &rc_files[i], command);
    restore_path(home_files, builder, path);
}
