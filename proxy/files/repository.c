#include "files/repository.h"

#include <sys/stat.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "base/path.h"
#include "base/print.h"
#include "project/alternates.h"
#include "project/git.h"
#include "project/git_folder.h"
#include "project/git_index.h"

/* So that it is found by the same name as outside. */
static void add_links(struct view_builder *builder, const char *named)
{
    AUTO_RESOLVED_PATH struct resolved_path resolved = {0};

    if (path_resolve(&resolved, named))
        view_add_links(&builder->view, &resolved);
}

static void name_unfollowed(const struct view_builder *builder, const char *named,
                            const char *option)
{
    AUTO_FREE char *real = path_real(named);

    if (real && !view_is_hosts(view_at(&builder->view, real)))
        print_line(PRINT_NOTICE,
                   "git needs %s, which is not shown, since it is another checkout's or a command "
                   "could have chosen it; if it is this project's, add %s %s",
                   real, option, shell_word_of(real).text);
}

static void grant_alternates(struct view_builder *builder, const char *state_folder,
                             const char *repository)
{
    CLEANUP(strings_free) struct strings trusted = {0}, doubtful = {0};

    alternates_list(state_folder, repository, &trusted, &doubtful);
    FOR_EACH (named, trusted) {
        AUTO_FREE char *real = path_real(*named);

        if (real && !view_is_hosts(view_at(&builder->view, real)))
            view_add(&builder->view, VIEW_READ, real, NULL);
        add_links(builder, *named);
    }
    FOR_EACH (named, doubtful)
        name_unfollowed(builder, *named, "--read");
}

void repository_grant(struct view_builder *builder, const char *state_folder,
                      struct strings *granted)
{
    const struct project *project = builder->project;
    const char *repository = project->repository, *variable = getenv("GIT_DIR");
    const char *work_tree = getenv("GIT_WORK_TREE");
    AUTO_FREE char *named =
        variable ? git_join(project->cwd, slice_of(variable)) : git_folder_as_named(project->top);
    enum view_kind kind = view_at(&builder->view, builder->cwd)->kind;

    if (!repository) {
        if (!variable)
            name_unfollowed(builder, named, "--write");
        return;
    }
    if (view_is_reserved(repository) || path_is_within(builder->cwd, repository))
        return;

    const struct view_entry *now = view_at(&builder->view, repository);

    if (!strings_contain(granted, repository) && !view_is_writable(now) &&
        !(now && now->kind == kind)) {
        view_add(&builder->view, kind, repository, NULL);
        strings_add(granted, repository);
    }
    if (!path_is_within(named, project->top))
        add_links(builder, named);
    if (variable && work_tree && work_tree[0] == '/')
        add_links(builder, work_tree);
    grant_alternates(builder, state_folder, repository);
}

bool repository_is_others_record(const struct view_builder *builder, const char *record)
{
    AUTO_FREE char *pointer = git_follow_pointer(record, "gitdir", S(""));
    AUTO_BUF struct buf text = {0};

    /* One on a disk that is not mounted leads nowhere, and is judged by its text. */
    if (!pointer && git_read(record, "gitdir", GIT_FILE_MAX, &text) && buf_len(&text))
        pointer = slice_dup(buf_slice(&text));
    if (!pointer || !view_is_writable(view_at(&builder->view, record)))
        return false;

    const struct view_entry *entry = view_above(&builder->view, pointer);

    return !slice_equal(slice_of(record), slice_of(builder->project->git_folder)) &&
           !view_is_writable(entry) && !(entry && entry->kind == VIEW_COPY);
}

static void make_read_only(struct view_builder *builder, const char *path, struct strings *granted)
{
    view_builder_pin_above(builder, path);
    view_add(&builder->view, VIEW_READ, path, NULL);
    strings_add(granted, path);
}

static void protect_git_folder(struct view_builder *builder, const char *folder, enum fs_git mode,
                               struct strings *granted)
{
    CLEANUP(strings_free) struct strings records = {0};
    AUTO_FREE char *hooks = mem_format("%s/hooks", folder);
    AUTO_FREE char *objects = git_resolve(folder, S("objects"));

    if (!view_is_writable(view_at(&builder->view, folder)))
        return;
    if (mode == FS_GIT_READONLY) {
        make_read_only(builder, folder, granted);
        return;
    }
    view_builder_pin(builder, folder);

    /* Only what exists can have a copy mounted on it. */
    if (objects)
        mkdir(hooks, 0777);
    git_list_worktree_records(folder, &records);
    FOR_EACH (record, records)
        if (repository_is_others_record(builder, *record))
            make_read_only(builder, *record, granted);
}

static bool protect_place(struct view_builder *builder, const char *place, enum fs_git mode,
                          struct strings *granted, struct error *error)
{
    AUTO_FREE char *own = mem_format("%s/.git", place), *git_folder = git_folder_of(place);
    AUTO_FREE char *head = git_resolve(place, S("HEAD"));
    AUTO_FREE char *objects = git_resolve(place, S("objects"));
    struct stat info;

    if (lstat(own, &info) != 0)
        info.st_mode = 0;
    if (S_ISLNK(info.st_mode))
        view_builder_pin(builder, own);
    if (S_ISREG(info.st_mode) && !view_builder_protect(builder, own, error))
        return false;
    if (git_folder)
        protect_git_folder(builder, git_folder, mode, granted);
    else if (head && objects)
        protect_git_folder(builder, place, mode, granted);
    return true;
}

bool repositories_protect(struct view_builder *builder, enum fs_git mode, struct strings *granted,
                          struct error *error)
{
    for (size_t i = 0, count = granted->count; mode != FS_GIT_WRITABLE && i < count; i++)
        if (view_is_writable(view_at(&builder->view, granted->items[i])) &&
            !protect_place(builder, granted->items[i], mode, granted, error))
            return false;
    return true;
}

bool repository_tracks(const struct project *project, const char *path)
{
    CLEANUP(git_index_free) struct git_index index = {0};

    if (!path_is_within(path, project->top) || strcmp(path, project->top) == 0)
        return false;
    git_index_load(&index, project->git_folder, project->repository);
    return git_index_has(&index, path + strlen(project->top) + 1);
}
