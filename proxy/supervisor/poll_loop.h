/* The supervisor's loop: descriptors and timers, each with a handler. It is not libevent's, so that
 * a child can be forked at any time with no loop to undo. */
#pragma once

#include <poll.h>

#include "base/disk_thread.h"
#include "base/error.h"

/* False ends the loop, with that error. */
typedef bool poll_handler(void *owner, struct error *error);

/* Its owner may change `fd` and `events` at any time. It rests while `fd` < 0 or `events` is 0. */
struct watcher {
    int fd;
    short events;
    poll_handler *ready;
    void *owner;
};

struct poll_timer {
    poll_handler *expired;
    void *owner;
    uint64_t due_us; /* 0 while it is not running */
};

/* Zeroed, it is empty. */
struct poll_loop {
    VEC(struct watcher *) watchers; /* NULL where one was removed in this turn */
    VEC(struct poll_timer *) timers;
};

/* The loop borrows these. A handler may add or remove any watcher. */
void poll_loop_add(struct poll_loop *loop, struct watcher *watcher);
void poll_loop_remove(struct poll_loop *loop, const struct watcher *watcher);
void poll_loop_add_timer(struct poll_loop *loop, struct poll_timer *timer);

/* It expires once. */
void poll_timer_start(struct poll_timer *timer, unsigned milliseconds);

/* Wait until something is ready or due, and call the handlers: watchers first, each in order. */
MUST_USE bool poll_loop_turn(struct poll_loop *loop, struct error *error);

void poll_loop_free(struct poll_loop *loop);

/* Open the thread, and conclude its jobs in this loop. Both must outlast the loop's turns. */
MUST_USE bool poll_loop_add_disk(struct poll_loop *loop, struct disk_thread *disk,
                                 struct watcher *finished, struct error *error);
