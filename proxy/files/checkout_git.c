#include "files/checkout_git.h"

#include <errno.h>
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
    AUTO_BUF struct buf nothing = {0};

    job->status = confine_thread(job) ? git_run(&job->call, SNAPSHOT_FILE_MAX, &nothing) : -1;
    return NULL;
}

bool checkout_git_write(const struct checkout_copy *copy, const struct git_index_items *items,
                        const struct view *view, struct error *error)
{
    static const char *const arguments[] = {"git", "checkout-index", "--all", "--force", NULL};
    const char *repository = copy->project->repository;
    AUTO_FREE char *empty = mem_format("%s/empty.git", copy->folder);
    AUTO_FREE char *index = mem_format("%s/index", empty);
    AUTO_FREE char *own = mem_format("GIT_DIR=%s", empty);
    AUTO_FREE char *objects = mem_format("GIT_OBJECT_DIRECTORY=%s/objects", repository);
    char *const variables[] = {own, objects, (char *)"GIT_WORK_TREE=.",
                               (char *)"GIT_CONFIG_NOSYSTEM=1", NULL};
    struct job job = {
        copy, view, {arguments, variables, copy->files, .seconds = CHECKOUT_COPY_S}, -1};
    AUTO_BUF struct buf bytes = {0};
    pthread_t thread;

    git_index_write(&bytes, items, git_id_size(repository));
    if (!git_make_empty_repository(empty, repository) ||
        !file_replace_unsynced(index, buf_slice(&bytes), error))
        return error_errno(error, "cannot write in %s", copy->folder);
    if ((errno = pthread_create(&thread, NULL, run_confined, &job)) != 0)
        return error_errno(error, "cannot start a thread");
    pthread_join(thread, NULL);

    /* The status 1 is for objects that are missing. */
    return job.status == 0 || job.status == 1 ||
           error_set(error, "the system's git could not copy its files");
}
