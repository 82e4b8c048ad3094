/* A thread for whatever may wait for a disk, so that a loop never does. It takes jobs one at a
 * time, in order. While a job is pending, the loop leaves alone all that it works on. */
#pragma once

#include <sys/queue.h>

#include "base/error.h"
#include "base/thread.h"

/* The caller embeds one, and sets the two functions. */
struct disk_job {
    void (*work)(struct disk_job *job); /* or NULL */

    /* In the loop, afterwards; or NULL. It may free the job. False ends the loop. */
    bool (*done)(struct disk_job *job, struct error *error);

    /* Set it, at the latest in `work`, to keep the thread idle until `done` has returned. Then
     * `done` may fork, and the child inherits no lock that the thread held. */
    bool is_exclusive;

    bool is_pending;
    STAILQ_ENTRY(disk_job) link;
};

STAILQ_HEAD(disk_jobs, disk_job);

/* Zeroed, it is closed. */
struct disk_thread {
    struct thread thread; /* started by the first job */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct disk_jobs waiting; /* the first is being worked on */
    struct disk_jobs finished;
    int wakeup; /* readable when some have finished */
    size_t pending_count;
    bool is_open;
    bool is_paused; /* for an exclusive job */
};

/* The thread inherits the caller's signal mask, as of the first job. */
MUST_USE bool disk_thread_open(struct disk_thread *disk, struct error *error);

/* The loop calls this when `wakeup` is readable. False if a job's `done` was. */
bool disk_thread_collect(void *disk, struct error *error);

/* Once the thread is closed, the job is worked on and done at once. */
void disk_thread_submit(struct disk_thread *disk, struct disk_job *job);

/* Wait until it is idle. It stays so until the loop turns, or another job is submitted. */
void disk_thread_await_idle(struct disk_thread *disk);

/* Every job is finished and done first. */
void disk_thread_close(struct disk_thread *disk);
