#include "project/git_folder.h"

#include <dirent.h>

#include "base/bounds.h"
#include "base/dir_walk.h"
#include "base/path.h"
#include "project/git.h"
#include "project/git_settings.h"

char *git_join(const char *folder, struct slice path)
{
    return slice_starts(path, S("/")) ? slice_dup(path)
                                      : mem_format("%s/%.*s", folder, SLICE_ARG(path));
}

char *git_resolve(const char *folder, struct slice path)
{
    AUTO_FREE char *joined = git_join(folder, path);

    return path_real(joined);
}

static char *read_pointer(const char *folder, const char *name, struct slice prefix)
{
    AUTO_BUF struct buf content = {0};

    if (!git_read(folder, name, GIT_FILE_MAX, &content))
        return NULL;

    struct slice path = buf_slice(&content);

    while (slice_ends(path, S("\n")) || slice_ends(path, S("\r")))
        path.len--;
    return slice_skip(&path, prefix) ? git_join(folder, path) : NULL;
}

char *git_follow_pointer(const char *folder, const char *name, struct slice prefix)
{
    AUTO_FREE char *named = read_pointer(folder, name, prefix);

    return named ? path_real(named) : NULL;
}

char *git_folder_as_named(const char *folder)
{
    char *elsewhere = read_pointer(folder, ".git", S("gitdir: "));

    return elsewhere ? elsewhere : git_join(folder, S(".git"));
}

char *git_folder_of(const char *folder)
{
    char *elsewhere = git_follow_pointer(folder, ".git", S("gitdir: "));

    return elsewhere ? elsewhere : git_resolve(folder, S(".git"));
}

static char *find_setting(const char *git_folder, const char *key)
{
    AUTO_BUF struct buf config = {0};

    return git_read(git_folder, "config", GIT_FILE_MAX, &config)
               ? git_settings_find(buf_slice(&config), key)
               : NULL;
}

bool git_folder_is_bare(const char *git_folder)
{
    AUTO_FREE char *value = find_setting(git_folder, "core.bare");

    return value && git_value_is_true(value);
}

char *git_worktree_of(const char *git_folder)
{
    AUTO_FREE char *path = find_setting(git_folder, "core.worktree");

    return path ? git_resolve(git_folder, slice_of(path)) : NULL;
}

/* The workload may have written .git, so the repository that it names must name it in turn. For
 * the same reason the main folder is found by position, and not from `commondir`. */
char *git_repository_of(const char *top, const char *git_folder)
{
    AUTO_FREE char *own = mem_format("%s/.git", top), *parent = path_parent(git_folder);
    AUTO_FREE char *named = git_follow_pointer(git_folder, "gitdir", S(""));

    if (named && strcmp(named, own) == 0 && strcmp(path_name(parent), "worktrees") == 0) {
        AUTO_FREE char *main_folder = path_parent(parent),
                       *head = git_resolve(main_folder, S("HEAD"));

        return head ? mem_strdup(main_folder) : NULL;
    }

    AUTO_FREE char *worktree = git_worktree_of(git_folder);

    return worktree && strcmp(worktree, top) == 0 ? mem_strdup(git_folder) : NULL;
}

static bool add_folder(void *folders, const char *folder, const char *name, unsigned char type)
{
    if (type == DT_DIR)
        VEC_PUSH(*(struct strings *)folders, mem_format("%s/%s", folder, name));
    return false;
}

void git_list_worktree_records(const char *repository, struct strings *folders)
{
    AUTO_FREE char *records = mem_format("%s/worktrees", repository), *real = path_real(records);

    if (real && strcmp(real, records) == 0)
        dir_walk(records, 1, add_folder, folders);
}
