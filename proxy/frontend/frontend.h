/* A source of connections for a worker. The supervisor opens the sockets, and sends them to each
 * worker (worker/setup.h). `run`, a sidecar and a gateway differ only in their frontends. */
#pragma once

#include "base/file.h"
#include "ipc/order.h"

struct worker_context;

struct frontend {
    /* In the worker: start taking connections. The result, unless NULL, is for `close`. */
    void *(*open)(struct worker_context *worker, const void *setting);

    /* Take no more. Those that are open go on. */
    void (*close)(void *opened);

    const void *setting;
    enum stage last_stage; /* in which it is open */
};
