/* The event loop: libevent, and a queue of tasks that run at the end of each turn.
 *
 * Tasks are what keep callbacks from nesting. Code that is called from another object's callback
 * only changes state and queues a task, so that nothing is parsed, written or freed beneath a
 * caller that is still using it. They also gather a turn's output into one write for each socket.
 */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

#include "base/error.h"
#include "net/buf_pool.h"

struct task {
    void (*run)(struct task *task);
    TAILQ_ENTRY(task) link;
    bool queued;
};

struct loop {
    struct event_base *events;
    TAILQ_HEAD(, task) tasks;
    LIST_HEAD(, stream) streams;
    struct buf_pool buffers;
    unsigned tls_keepers; /* streams whose TLS keeps its buffers between records */
    bool stopping;        /* Set it to make loop_run() return. */
};

MUST_USE bool loop_open(struct loop *loop, struct error *error);
void loop_close(struct loop *loop);

MUST_USE bool loop_run(struct loop *loop);

/* Wait for events once, and run their callbacks and tasks. */
MUST_USE bool loop_turn(struct loop *loop);

/* Run what is queued, and what that queues. */
void loop_run_tasks(struct loop *loop);

/* Queue `task`, unless it is queued already. */
void loop_defer(struct loop *loop, struct task *task);
void loop_cancel(struct loop *loop, struct task *task);

/* Start or restart a timer. */
void timer_start(struct event *timer, unsigned milliseconds);

/* Microseconds on a clock that never goes back. */
uint64_t clock_us(void);
