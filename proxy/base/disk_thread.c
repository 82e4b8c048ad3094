#include "base/disk_thread.h"

#include <sys/eventfd.h>

#include "base/file.h"

/* The caller holds the lock. */
static void work_on_first(struct disk_thread *disk)
{
    struct disk_job *job = STAILQ_FIRST(&disk->waiting);

    pthread_mutex_unlock(&disk->lock);
    if (job->work)
        job->work(job);
    pthread_mutex_lock(&disk->lock);
    disk->is_paused = job->is_exclusive;
    STAILQ_REMOVE_HEAD(&disk->waiting, link);
    STAILQ_INSERT_TAIL(&disk->finished, job, link);
    pthread_cond_broadcast(&disk->changed);
    eventfd_write(disk->wakeup, 1);
}

static void *run_jobs(void *argument)
{
    struct disk_thread *disk = argument;

    pthread_mutex_lock(&disk->lock);
    while (disk->is_open || !STAILQ_EMPTY(&disk->waiting)) {
        if (STAILQ_EMPTY(&disk->waiting) || (disk->is_paused && disk->is_open))
            pthread_cond_wait(&disk->changed, &disk->lock);
        else
            work_on_first(disk);
    }
    pthread_mutex_unlock(&disk->lock);
    return NULL;
}

static bool conclude(struct disk_thread *disk, struct disk_job *job, struct error *error)
{
    disk->pending_count--;
    job->is_pending = false;
    return !job->done || job->done(job, error);
}

static struct disk_job *take_finished(struct disk_thread *disk)
{
    pthread_mutex_lock(&disk->lock);

    struct disk_job *job = STAILQ_FIRST(&disk->finished);

    if (job)
        STAILQ_REMOVE_HEAD(&disk->finished, link);
    pthread_mutex_unlock(&disk->lock);
    return job;
}

static void resume(struct disk_thread *disk)
{
    pthread_mutex_lock(&disk->lock);
    disk->is_paused = false;
    pthread_cond_broadcast(&disk->changed);
    pthread_mutex_unlock(&disk->lock);
}

bool disk_thread_collect(void *owner, struct error *error)
{
    struct disk_thread *disk = owner;

    eventfd_read(disk->wakeup, &(eventfd_t){0});
    for (struct disk_job *job; (job = take_finished(disk));) {
        bool is_exclusive = job->is_exclusive, goes_on = conclude(disk, job, error);

        if (is_exclusive)
            resume(disk);
        if (!goes_on)
            return false;
    }
    return true;
}

bool disk_thread_open(struct disk_thread *disk, struct error *error)
{
    *disk = (struct disk_thread){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .waiting = STAILQ_HEAD_INITIALIZER(disk->waiting),
        .finished = STAILQ_HEAD_INITIALIZER(disk->finished),
        .wakeup = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
    };
    disk->is_open = disk->wakeup >= 0;
    return disk->is_open || error_errno(error, "cannot make a descriptor");
}

void disk_thread_submit(struct disk_thread *disk, struct disk_job *job)
{
    struct error ignored;

    job->is_pending = true;
    disk->pending_count++;
    if (!disk->is_open) {
        if (job->work)
            job->work(job);
        conclude(disk, job, &ignored);
        return;
    }
    pthread_mutex_lock(&disk->lock);
    STAILQ_INSERT_TAIL(&disk->waiting, job, link);
    pthread_cond_broadcast(&disk->changed);

    /* At a limit on processes, waiting here is better than a log that is not signed. */
    if (!disk->thread.is_running)
        disk->thread.is_running = pthread_create(&disk->thread.id, NULL, run_jobs, disk) == 0;
    if (!disk->thread.is_running)
        work_on_first(disk);
    pthread_mutex_unlock(&disk->lock);
}

void disk_thread_await_idle(struct disk_thread *disk)
{
    pthread_mutex_lock(&disk->lock);
    while (!STAILQ_EMPTY(&disk->waiting) && !disk->is_paused)
        pthread_cond_wait(&disk->changed, &disk->lock);
    pthread_mutex_unlock(&disk->lock);
}

void disk_thread_close(struct disk_thread *disk)
{
    struct error ignored;

    if (!disk->is_open)
        return;
    pthread_mutex_lock(&disk->lock);
    disk->is_open = false;
    pthread_cond_broadcast(&disk->changed);
    pthread_mutex_unlock(&disk->lock);
    thread_await(&disk->thread);
    for (struct disk_job *job; (job = take_finished(disk));)
        conclude(disk, job, &ignored);
    fd_close(&disk->wakeup);
}
