/* Answering a worker's monitor calls. Each is checked against a short table, since the worker reads
 * hostile bytes all day. A secret's file is read on the disk thread, and what may take longer is
 * done in a child, which can then simply block. */
#pragma once

#include <sys/types.h>

#include "supervisor/poll_loop.h"

struct supervisor;

struct monitor {
    struct supervisor *supervisor;
    struct watcher *calls; /* it rests while too many calls are pending */
    size_t pending;        /* calls that are with the disk thread */
    VEC(struct fetch_child {
        pid_t pid;
        uint64_t tenant; /* a hash of its name */
    })
    fetches;
    int inotify; /* for the folders of sessions' secrets; only the disk thread uses these two */
    bool has_inotify;
};

/* Call it when `calls` is readable. */
void monitor_receive(struct monitor *monitor, struct watcher *calls);

/* Call it on SIGCHLD. */
void monitor_reap(struct monitor *monitor);

/* Once the worker has gone. A child that is trading a refresh token gets to store the new one. */
void monitor_finish(struct monitor *monitor);
