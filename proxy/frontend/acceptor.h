/* Taking connections from a listening socket, for as long as there are descriptors to serve them
 * with. The rest wait in the kernel's backlog. */
#pragma once

#include "request/context.h"

struct acceptor {
    struct worker_context *worker;
    void (*admit)(struct acceptor *acceptor, struct stream *stream);
    /* Counts open connections, and caps them. By default these are the worker's, for clients. */
    size_t *open_count, limit;
    struct event readable, retry;
    bool has_complained;
};

/* Borrows `fd`, which is non-blocking; or does nothing if that is -1. `admit` takes each stream. */
void acceptor_open(struct acceptor *acceptor, struct worker_context *worker, int fd,
                   void (*admit)(struct acceptor *acceptor, struct stream *stream));
void acceptor_close(struct acceptor *acceptor);

/* The same, and close the socket. What waits in its backlog would be reset, so is admitted first.
 */
void acceptor_finish(struct acceptor *acceptor);

/* How many clients a limit on descriptors allows. */
size_t acceptor_clients_for(uint64_t files);

/* Raise the limit on descriptors as far as it goes, and return how many clients that allows.
 * Call it before starting any thread. */
size_t acceptor_raise_limit(void);
