/* The worker: one event loop that carries all the traffic. It begins with no policy and no secret,
 * and is sent them as orders (ipc/order.h). */
#pragma once

#include "audit/log.h"
#include "ipc/counters.h"

/* What the supervisor makes before anything is loaded, and every worker inherits. */
struct worker_shared {
    struct audit_log *log;
    struct counters *counters;
    int hosts, resolv_conf; /* copies in memory of the files in /etc */
    bool marks_sockets;     /* as it must in a pod */
};

/* A worker's two sockets to the supervisor. */
struct worker_sockets {
    int orders, monitor;
};

/* Confine this process, and serve until the other end of `orders` closes or a drain is over.
 * Whatever is still under way is then ended and recorded. */
_Noreturn void worker_main(const struct worker_shared *shared, struct worker_sockets sockets);

/* The exit status of a worker that cannot be confined. Another would fare no better. */
#define WORKER_UNCONFINED 3

/* That of one which was to replace another server, and cannot use its store. */
#define WORKER_WITHOUT_STORE 4
