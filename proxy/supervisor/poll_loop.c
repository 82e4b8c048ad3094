#include "supervisor/poll_loop.h"

#include <errno.h>

#include "base/mem.h"
#include "net/loop.h"

void poll_loop_add(struct poll_loop *loop, struct watcher *watcher)
{
    VEC_PUSH(loop->watchers, watcher);
}

void poll_loop_remove(struct poll_loop *loop, const struct watcher *watcher)
{
    FOR_EACH (each, loop->watchers)
        if (*each == watcher)
            *each = NULL;
}

void poll_loop_add_timer(struct poll_loop *loop, struct poll_timer *timer)
{
    VEC_PUSH(loop->timers, timer);
}

void poll_timer_start(struct poll_timer *timer, unsigned milliseconds)
{
    timer->due_us = clock_us() + milliseconds * UINT64_C(1000);
}

static void forget_removed(struct poll_loop *loop)
{
    size_t kept = 0;

    FOR_EACH (each, loop->watchers)
        if (*each)
            loop->watchers.items[kept++] = *each;
    loop->watchers.count = kept;
}

static int wanted_fd(const struct watcher *watcher)
{
    return watcher && watcher->events ? watcher->fd : -1;
}

/* In milliseconds, or -1 if no timer is running. */
static int time_to_wait(const struct poll_loop *loop)
{
    uint64_t now_us = clock_us(), due_us = UINT64_MAX;

    FOR_EACH (timer, loop->timers)
        if ((*timer)->due_us && (*timer)->due_us < due_us)
            due_us = (*timer)->due_us;
    if (due_us == UINT64_MAX)
        return -1;
    return due_us > now_us ? (int)((due_us - now_us + 999) / 1000) : 0;
}

static bool run_timers(struct poll_loop *loop, struct error *error)
{
    uint64_t now_us = clock_us();

    for (size_t i = 0; i < loop->timers.count; i++) {
        struct poll_timer *timer = loop->timers.items[i];

        if (!timer->due_us || timer->due_us > now_us)
            continue;
        timer->due_us = 0;
        if (!timer->expired(timer->owner, error))
            return false;
    }
    return true;
}

bool poll_loop_turn(struct poll_loop *loop, struct error *error)
{
    forget_removed(loop);

    size_t count = loop->watchers.count;
    AUTO_FREE struct pollfd *polled = mem_resize(NULL, count, sizeof(*polled));

    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){.fd = wanted_fd(loop->watchers.items[i]),
                                    .events = loop->watchers.items[i]->events};
    if (poll(polled, count, time_to_wait(loop)) < 0)
        return errno == EINTR || error_errno(error, "the supervisor cannot wait");

    /* One handler may remove another's watcher, or put it to rest. */
    for (size_t i = 0; i < count; i++) {
        const struct watcher *watcher = loop->watchers.items[i];

        if (polled[i].revents && polled[i].fd == wanted_fd(watcher) &&
            !watcher->ready(watcher->owner, error))
            return false;
    }
    return run_timers(loop, error);
}

void poll_loop_free(struct poll_loop *loop)
{
    free(loop->watchers.items);
    free(loop->timers.items);
    *loop = (struct poll_loop){0};
}

bool poll_loop_add_disk(struct poll_loop *loop, struct disk_thread *disk, struct watcher *finished,
                        struct error *error)
{
    if (!disk_thread_open(disk, error))
        return false;
    *finished = (struct watcher){disk->wakeup, POLLIN, disk_thread_collect, disk};
    poll_loop_add(loop, finished);
    return true;
}
