#include "project/project.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/sha.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/encode.h"
#include "base/file.h"
#include "base/path.h"
#include "project/git.h"
#include "project/git_folder.h"
#include "project/write_history.h"

/* Inode numbers are used again, so the time of birth goes with it; or the path, on a file system
 * that keeps no such time. Device numbers are left out, since they can change at a reboot. */
bool folder_identify(const char *path, struct folder_id *id)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    AUTO_BUF struct buf facts = {0}, hex = {0};
    struct statx info;

    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_INO | STATX_BTIME, &info) !=
            0 ||
        !S_ISDIR(info.stx_mode))
        return false;
    if (info.stx_mask & STATX_BTIME && info.stx_btime.tv_sec)
        buf_format(&facts, "%llu %lld.%u", info.stx_ino, info.stx_btime.tv_sec,
                   info.stx_btime.tv_nsec);
    else
        buf_format(&facts, "%llu %s", info.stx_ino, path);
    if (!SHA256((const unsigned char *)buf_string(&facts), buf_len(&facts), hash))
        return false;
    encode_hex(&hex, (struct slice){(const char *)hash, (sizeof(id->text) - 1) / 2});
    memcpy(id->text, buf_string(&hex), sizeof(id->text));
    return true;
}

static bool holds(const char *folder, const char *home)
{
    AUTO_FREE char *real = home && home[0] == '/' ? path_real(home) : NULL;

    return real && path_is_within(real, folder);
}

bool project_holds_home(const char *folder)
{
    if (strcmp(folder, "/") == 0 || holds(folder, getenv("HOME")))
        return true;

    const struct passwd *user = getpwuid(getuid());

    return user && holds(folder, user->pw_dir);
}

static char *store_of(const char *state_folder, const char *folder)
{
    struct folder_id id;

    return folder_identify(folder, &id) ? mem_format("%s/projects/%s", state_folder, id.text)
                                        : NULL;
}

static bool is_known(const char *state_folder, const char *folder)
{
    AUTO_FREE char *store = store_of(state_folder, folder);

    return store && access(store, F_OK) == 0;
}

/* A .git that has been emptied still counts. Another user's counts only in the working folder. */
static bool has_git(const char *folder)
{
    AUTO_FREE char *path = mem_format("%s/.git", folder);
    struct stat info;

    return lstat(path, &info) == 0 && info.st_uid == getuid();
}

/* It is there from the start of a run in a project's subfolder. It stays if that run has made a
 * repository of the subfolder, or was killed. For free(). */
static char *subfolder_mark(const char *stores, const char *folder)
{
    struct folder_id id;

    return mem_format("%s/%s.subfolder", stores, folder_identify(folder, &id) ? id.text : "");
}

static bool starts_project(const char *state_folder, const char *folder)
{
    AUTO_FREE char *stores = mem_format("%s/projects", state_folder);
    AUTO_FREE char *mark = has_git(folder) ? subfolder_mark(stores, folder) : NULL;

    return mark && access(mark, F_OK) != 0;
}

/* A folder that has been a project stays one, and a project's subfolder stays that, whatever
 * repository a run makes. */
static char *find_top(const char *state_folder, const char *cwd)
{
    char *folder = mem_strdup(cwd);

    if (is_known(state_folder, cwd))
        return folder;
    while (!starts_project(state_folder, folder) && strcmp(folder, "/") != 0) {
        AUTO_FREE char *tried = folder;

        folder = path_parent(tried);
    }
    if (!project_holds_home(folder))
        return folder;
    free(folder);
    return mem_strdup(cwd);
}

static bool has_entry(const char *folder, const char *name)
{
    AUTO_FREE char *path = git_resolve(folder, slice_of(name));

    return path != NULL;
}

static bool is_repository(const char *folder)
{
    return has_entry(folder, "HEAD") && has_entry(folder, "objects") && has_entry(folder, "refs") &&
           !project_holds_home(folder);
}

static bool count_entry(void *count, UNUSED const char *folder, UNUSED const char *name,
                        UNUSED unsigned char type)
{
    ++*(size_t *)count;
    return false;
}

static bool has_own_checkout(const char *git_folder)
{
    AUTO_FREE char *worktree = git_worktree_of(git_folder), *parent = path_parent(git_folder);
    size_t count = 0;

    if (strcmp(path_name(git_folder), ".git") == 0)
        dir_walk(parent, 1, count_entry, &count);
    return worktree || count > 1;
}

/* That of --separate-git-dir, or of a link, does not name its checkout. The pointer must be the
 * user's, and since that may have come in an archive, must not lead to what is another's. */
static bool is_separate(const struct project *project, const char *state_folder,
                        const char *git_folder)
{
    AUTO_FREE char *pointer = mem_format("%s/.git", project->top);
    AUTO_FREE char *named = git_folder_as_named(project->top);

    return is_repository(git_folder) && !has_own_checkout(git_folder) &&
           !git_folder_is_bare(git_folder) && write_history_is_users(state_folder, pointer, named);
}

static void find_repository(struct project *project, const char *state_folder)
{
    AUTO_FREE char *git_folder = git_folder_of(project->top);

    if (!git_folder)
        return;
    project->repository = git_repository_of(project->top, git_folder);
    if (!project->repository && (path_is_within(git_folder, project->top) ||
                                 is_separate(project, state_folder, git_folder)))
        project->repository = mem_strdup(git_folder);
    if (project->repository)
        project->git_folder = STEAL(git_folder);
}

/* As git finds it when it is given a git folder. For free(); or NULL. */
static char *worktree_by_variables(const char *cwd, const char *git_folder)
{
    const char *named = getenv("GIT_WORK_TREE");
    char *top = named ? git_resolve(cwd, slice_of(named)) : git_worktree_of(git_folder);

    return top || named || git_folder_is_bare(git_folder) ? top : mem_strdup(cwd);
}

/* A hook has GIT_DIR too, where that says nothing new. */
static void follow_variables(struct project *project, const char *state_folder)
{
    const char *variable = getenv("GIT_DIR");
    AUTO_FREE char *named = variable ? git_join(project->cwd, slice_of(variable)) : NULL;
    AUTO_FREE char *git_folder = named ? path_real(named) : NULL;

    if (!git_folder || slice_equal(slice_of(git_folder), slice_of(project->git_folder)))
        return;

    AUTO_FREE char *top = worktree_by_variables(project->cwd, git_folder);
    AUTO_FREE char *linked = top ? git_repository_of(top, git_folder) : NULL;

    if (!top || !path_is_within(project->cwd, top) || project_holds_home(top) ||
        !is_repository(linked ? linked : git_folder) ||
        !write_history_is_users(state_folder, NULL, named))
        return;
    free(project->top);
    free(project->git_folder);
    free(project->repository);
    project->top = STEAL(top);
    project->repository = linked ? STEAL(linked) : mem_strdup(git_folder);
    project->git_folder = STEAL(git_folder);
}

char *project_main_folder(const struct project *project)
{
    if (!project->repository || strcmp(project->repository, project->git_folder) == 0)
        return mem_strdup(project->top);

    AUTO_FREE char *main = strcmp(path_name(project->repository), ".git") == 0
                               ? path_parent(project->repository)
                               : mem_strdup(project->repository);

    return project_holds_home(main) ? mem_strdup(project->top) : STEAL(main);
}

bool project_find(struct project *project, const char *state_folder, struct error *error)
{
    return project_find_at(project, state_folder, ".", error);
}

bool project_find_at(struct project *project, const char *state_folder, const char *folder,
                     struct error *error)
{
    *project = (struct project){.cwd = path_real(folder)};
    if (!project->cwd)
        return error_errno(error, "cannot find the working folder; change to one that exists");
    project->top = find_top(state_folder, project->cwd);
    find_repository(project, state_folder);
    follow_variables(project, state_folder);

    AUTO_FREE char *main = project_main_folder(project);

    project->store =
        store_of(state_folder, is_known(state_folder, project->top) ? project->top : main);
    return (project->store && folder_identify(project->top, &project->top_id)) ||
           error_errno(error, "cannot examine the project's folder %s", project->top);
}

/* A linked worktree's name leads to the store too, for when its record in git has been wiped. */
static bool link_worktree(const struct project *project, struct error *error)
{
    AUTO_FREE char *stores = path_parent(project->store);
    AUTO_FREE char *link = mem_format("%s/%s", stores, project->top_id.text);

    return strcmp(link, project->store) == 0 || symlink(path_name(project->store), link) == 0 ||
           errno == EEXIST || error_errno(error, "cannot create %s", link);
}

static bool note_path(const struct project *project, struct error *error)
{
    AUTO_FREE char *main = project_main_folder(project);
    AUTO_FREE char *path = mem_format("%s/" PROJECT_PATH_FILE, project->store);
    AUTO_BUF struct buf noted = {0};
    struct folder_id id;

    if (!folder_identify(main, &id) || strcmp(id.text, path_name(project->store)) != 0 ||
        (git_read("", path, PATH_MAX, &noted) && slice_equal(buf_slice(&noted), slice_of(main))))
        return true;
    return file_replace_unsynced(path, slice_of(main), error);
}

bool project_register(struct project *project, struct error *error)
{
    if (!file_make_folders(project->store, error))
        return false;

    AUTO_FREE char *named = project->store;

    project->store = path_real(named);
    if (!project->store)
        return error_errno(error, "cannot open %s", named);
    return link_worktree(project, error) && note_path(project, error);
}

bool project_enter(const struct project *project, struct error *error)
{
    AUTO_FREE char *stores = path_parent(project->store);
    AUTO_FREE char *mark =
        strcmp(project->cwd, project->top) != 0 ? subfolder_mark(stores, project->cwd) : NULL;

    return !mark || file_replace_unsynced(mark, S(""), error);
}

void project_leave(const struct project *project)
{
    if (!project->store || strcmp(project->cwd, project->top) == 0 || has_git(project->cwd))
        return;

    AUTO_FREE char *stores = path_parent(project->store);
    AUTO_FREE char *mark = subfolder_mark(stores, project->cwd);

    unlink(mark);
}

void project_free(struct project *project)
{
    free(project->cwd);
    free(project->top);
    free(project->git_folder);
    free(project->repository);
    free(project->store);
    *project = (struct project){0};
}
