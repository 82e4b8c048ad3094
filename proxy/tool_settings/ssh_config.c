#include "tool_settings/ssh_config.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/file.h"
#include "registry/tool_config.h"

struct search {
    const struct view_builder *builder;
    const char *base;     /* of relative names */
    struct strings files; /* real paths, in the order in which they were met */
};

/* A file that the workload can write is not read, since it could name any number of others. */
static void add_matches(struct search *search, const char *folder, const char *pattern)
{
    CLEANUP(strings_free) struct strings found = dir_match(folder, pattern);

    FOR_EACH (path, found) {
        AUTO_FREE char *real = path_real(*path);
        const struct view_entry *entry = real ? view_at(&search->builder->view, real) : NULL;

        if (entry && entry->kind == VIEW_READ && !strings_contain(&search->files, real))
            strings_add(&search->files, real);
    }
}

bool ssh_config_take_line(struct slice *rest, struct slice *keyword, struct slice *arguments)
{
    while (tool_config_take_word(rest, "\r\n", arguments)) {
        if (!tool_config_take_word(arguments, " \t=", keyword))
            continue;
        *arguments = slice_trim(*arguments);
        slice_skip(arguments, S("="));
        return true;
    }
    return false;
}

bool ssh_config_take_argument(struct slice *rest, struct slice *word)
{
    *rest = slice_trim(*rest);
    if (slice_skip(rest, S("\"")))
        return slice_split(rest, '"', word);
    return tool_config_take_word(rest, " \t", word) && word->ptr[0] != '#';
}

const char *ssh_config_take_folder(struct slice *path, const char *home, const char *base)
{
    return slice_skip(path, S("/")) ? "/" : home && slice_skip(path, S("~/")) ? home : base;
}

static void follow_includes(struct search *search, struct slice text)
{
    for (struct slice keyword, arguments, word;
         ssh_config_take_line(&text, &keyword, &arguments);) {
        while (slice_equal_nocase(keyword, S("Include")) &&
               ssh_config_take_argument(&arguments, &word)) {
            const char *folder = ssh_config_take_folder(&word, search->builder->home, search->base);
            AUTO_FREE char *pattern = slice_dup(word);

            add_matches(search, folder, pattern);
        }
    }
}

/* A file that ssh would refuse outside is left as it is. ssh does not check the system's first. */
static void copy_from(struct initial_files *home_files, struct search *search, const char *name,
                      bool checks_first)
{
    size_t first = search->files.count;

    add_matches(search, search->base, name);
    for (size_t i = first; i < search->files.count; i++) {
        const char *path = search->files.items[i];
        AUTO_BUF struct buf text = {0};
        struct error ignored;
        struct stat info;

        if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) ||
            !file_read(path, SANDBOX_CONFIG_MAX, &text, &ignored))
            continue;
        if (info.st_uid == 0 && !(info.st_mode & (S_IWGRP | S_IWOTH)) &&
            (checks_first || i > first))
            buf_add(initial_files_start_in_system(home_files, path), buf_slice(&text));
        follow_includes(search, buf_slice(&text));
    }
}

void ssh_config_add_copies(struct initial_files *home_files, const struct view_builder *builder)
{
    AUTO_FREE char *own = builder->home ? mem_format("%s/.ssh", builder->home) : NULL;
    struct search search = {builder, SSH_SYSTEM_FOLDER, {0}};

    if (getuid() == 0)
        return;
    copy_from(home_files, &search, "ssh_config", false);
    search.base = own;
    if (own)
        copy_from(home_files, &search, "config", true);
    strings_free(&search.files);
}
