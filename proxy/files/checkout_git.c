#include "files/checkout_git.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "base/bounds.h"
#include "base/file.h"
#include "confine/landlock.h"
#include "project/git.h"
#include "project/git_objects.h"

struct job {
    const struct checkout_copy *copy;
    const struct view *view;
    struct git_call call;
    struct buf *output;
    int status;
};

static void allow(int ruleset, const char *path, unsigned access)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    landlock_allow(ruleset, fd, access);
}

/* A kernel that has no Landlock runs no sandbox, unless the user has waived that. */
static bool confine_thread(const struct job *job)
{
    if (landlock_advice(landlock_abi()))
        return true;

    AUTO_CLOSE int ruleset = landlock_create();

    FOR_EACH (entry, *job->view)
        if (view_is_hosts(entry) && !entry->source)
            allow(ruleset, entry->path, LANDLOCK_READ | LANDLOCK_LIST | LANDLOCK_EXECUTE);
    allow(ruleset, "/dev/null", LANDLOCK_READ | LANDLOCK_WRITE);
    allow(ruleset, job->copy->folder, LANDLOCK_ALL);
    return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 && landlock_restrict(ruleset);
}

/* Landlock holds only this thread, and what it starts. */
static void *run_confined(void *argument)
{
    struct job *job = argument;

    job->status = confine_thread(job) ? git_run(&job->call, SNAPSHOT_FILE_MAX, job->output) : -1;
    return NULL;
}

/* git has an empty repository, with `index` and the project's objects. Returns its status. */
static int run(struct job job, struct slice index)
{
    const struct checkout_copy *copy = job.copy;
    const char *repository = copy->project->repository;
    AUTO_FREE char *empty = mem_format("%s/empty.git", copy->folder);
    AUTO_FREE char *path = mem_format("%s/index", empty);
    AUTO_FREE char *own = mem_format("GIT_DIR=%s", empty);
    AUTO_FREE char *objects = mem_format("GIT_OBJECT_DIRECTORY=%s/objects", repository);
    char *const variables[] = {own, objects, (char *)"GIT_WORK_TREE=.",
                               (char *)"GIT_CONFIG_NOSYSTEM=1", NULL};
    struct error ignored;
    pthread_t thread;

    job.call.folder = copy->files;
    job.call.variables = variables;
    if (!git_make_empty_repository(empty, repository) ||
        !file_replace_unsynced(path, index, &ignored) ||
        pthread_create(&thread, NULL, run_confined, &job) != 0)
        return -1;
    pthread_join(thread, NULL);
    return job.status;
}

bool checkout_git_write(const struct checkout_copy *copy, const struct git_index_items *items,
                        const struct view *view, struct error *error)
{
    static const char *const arguments[] = {"git", "checkout-index", "--all", "--force", NULL};
    AUTO_BUF struct buf index = {0}, nothing = {0};
    struct job job = {copy, view, {arguments, .seconds = CHECKOUT_COPY_S}, &nothing, -1};

    git_index_write(&index, items, git_id_size(copy->project->repository));

    int status = run(job, buf_slice(&index)); /* 1 is for objects that are missing */

    return status == 0 || status == 1 ||
           error_set(error, "the system's git could not copy its files to %s", copy->folder);
}

bool checkout_git_list_staged(const struct checkout_copy *copy, const struct git_index *index,
                              const char *commit, const struct view *view, struct strings *names,
                              struct error *error)
{
    const char *const compare[] = {"git", "diff-index", "--cached", "--name-only",
                                   "-z",  commit,       "--",       NULL};
    const char *const list[] = {"git", "ls-files", "-z", NULL};
    AUTO_BUF struct buf output = {0};
    struct job job = {copy, view, {.arguments = *commit ? compare : list}, &output, -1};

    if (index->entries.count && run(job, buf_slice(&index->bytes)) != 0)
        return error_set(error, "the system's git cannot tell what is committed");
    for (struct slice rest = buf_slice(&output), name; slice_split(&rest, '\0', &name);)
        strings_add(names, name.ptr);
    strings_sort(names);
    return true;
}
