/* Init's part in learning what the workload does to files. It hears of each call that makes, writes
 * or removes one, and reports the few that matter to keymoat (file_call.h): those on names that may
 * be secret or denied, and those that the view makes fail. The workload waits meanwhile. */
#pragma once

#include <poll.h>

#include "base/bounds.h"
#include "sandbox/exec_session.h"

struct file_observer {
    const struct plan *plan;
    const struct exec_sessions *sessions; /* whose leaders are keymoat's, and cannot be read */
    int listener;                         /* -1 if the kernel allows none */
    int reports;                          /* the pipe to keymoat */
    struct buf unsent;
    uint64_t waiting_call; /* goes ahead once `unsent` is empty */
    uint64_t stamp_ns;     /* the pipe's modification time */
    bool has_reported_unreadable;

    /* git goes on when it cannot replace a file, and would move the index and the branch from under
     * the rest of the user's checkout. So a thread that could not is refused its new index too. */
    pid_t refused_threads[REFUSED_THREADS_MAX];
    size_t refused_count;
    bool refuses_call;
};

/* Returns keymoat's end of the pipe, or -1 with errno set. */
MUST_USE int file_observer_open(struct file_observer *observer, const struct plan *plan,
                                const struct exec_sessions *sessions);

/* From now on, init itself must not make, remove or open for writing any file. */
void file_observer_start(struct file_observer *observer);

/* What to wait for before the next step. */
struct pollfd file_observer_source(const struct file_observer *observer);
void file_observer_step(struct file_observer *observer);
