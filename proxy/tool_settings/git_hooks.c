#include "tool_settings/git_hooks.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/escape.h"
#include "base/print.h"
#include "project/git.h"
#include "project/project.h"
#include "redact/secret_files.h"
#include "tool_settings/git_secrets.h"
#include "tool_settings/settings_source.h"

static bool say_withheld(const char *path)
{
    print_line(PRINT_NOTICE,
               "git inside goes without %s, which may hold a secret; to show it, add --read %s",
               path, shell_word_of(path).text);
    return true;
}

bool git_hooks_withhold(const char *path, struct slice text)
{
    return !slice_contains(text, S("\0")) && git_text_holds_secret(text) && say_withheld(path);
}

static bool is_in_view(const struct view_builder *builder, const char *real)
{
    return view_is_hosts(view_at(&builder->view, real));
}

/* A file that is too large to read is a compiled program. */
static bool is_withheld(const char *real)
{
    CLEANUP(buf_wipe) struct buf text = {0};

    if (secret_file_kind(real))
        return say_withheld(real);
    if (!git_read("", real, GIT_FILE_MAX, &text))
        buf_clear(&text);
    return git_hooks_withhold(real, buf_slice(&text));
}

struct walk {
    struct view_builder *builder;
    const struct denials *denials;
    unsigned links_left;
};

static void show(struct walk walk, const char *path);

static bool visit(void *context, const char *folder, const char *name, unsigned char type)
{
    const struct walk *walk = context;
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    bool is_barred = strcmp(name, ".git") == 0 || denials_match(walk->denials, path);

    if (type == DT_LNK && !is_barred && walk->links_left)
        show((struct walk){walk->builder, walk->denials, walk->links_left - 1}, path);
    else if (type != DT_LNK && !settings_source_is_granted(walk->builder, path) &&
             (is_barred || (type != DT_DIR && (type != DT_REG || is_withheld(path)))))
        view_add(&walk->builder->view, VIEW_MASK, path, NULL);
    return !is_barred;
}

/* git passes over a hook that it cannot find, so each that stays out of view is named. */
static void show(struct walk walk, const char *path)
{
    struct view_builder *builder = walk.builder;
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};
    enum settings_source standing = settings_source_judge(builder, path);
    struct stat info;

    if (standing == SOURCE_DOUBTFUL)
        settings_source_say_ignored(path);
    if ((standing != SOURCE_SOUND && standing != SOURCE_EXPOSED) ||
        !path_resolve(&resolved, path) || stat(resolved.end, &info) != 0 ||
        denials_cover(walk.denials, resolved.end))
        return;
    view_add_links(&builder->view, &resolved);
    if (is_in_view(builder, resolved.end) || (!S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode)) ||
        (S_ISREG(info.st_mode) && is_withheld(resolved.end)))
        return;
    if (!S_ISDIR(info.st_mode) ||
        (!view_is_reserved(resolved.end) && !project_holds_home(resolved.end) &&
         !path_is_within(builder->cwd, resolved.end) &&
         dir_walk(resolved.end, GIT_HOOK_FOLDERS_MAX, visit, &walk)))
        view_add(&builder->view, VIEW_READ, resolved.end, NULL);
    else
        print_line(PRINT_NOTICE,
                   "git inside goes without %s, which holds too much to be shown unasked; add "
                   "--read %s",
                   path, shell_word_of(path).text);
}

void git_hooks_show(struct view_builder *builder, const struct denials *denials,
                    const struct git_entry *entry)
{
    AUTO_FREE char *path = git_global_path(builder, entry->value);

    if (git_global_may_name(builder, entry, path))
        show((struct walk){builder, denials, GIT_HOOK_LINKS_MAX}, path);
    else if (settings_source_judge(builder, path) == SOURCE_SOUND && !is_in_view(builder, path))
        settings_source_say_ignored(path);
}
