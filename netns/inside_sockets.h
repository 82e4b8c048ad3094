/* How keymoat gets at the workload's loopback. A socket stays in the network namespace where it was
 * made, so whoever holds a fresh one from inside can connect there for a published port, or listen
 * there for one of the host's. Once a port is published, init keeps a short queue of them full, so
 * the worker never has to ask. Until then it supplies only what is asked for: the kernel caps how
 * many descriptors all of a user's programs may have in flight. */
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include "base/macros.h"

struct inside_socket_pair {
    int v4, v6; /* Non-blocking TCP sockets. `v6` is -1 where the kernel has no IPv6. */
};

/* Make the queue: `ends[0]` to take from, and `ends[1]` to supply. Sets errno. */
MUST_USE bool inside_sockets_open(int ends[2]);

/* For init, when poll() reports `queue`, whose events are POLLIN at first. It changes what to wait
 * for next. */
void inside_sockets_supply(struct pollfd *queue);

/* From now on, init keeps the queue full. */
void inside_sockets_keep_full(int queue);

/* Never waits. On failure errno is EAGAIN if there will be more. */
MUST_USE bool inside_sockets_take(int queue, struct inside_socket_pair *pair);

/* Ask for a pair, and wait a little for it. */
MUST_USE bool inside_sockets_await(int queue, struct inside_socket_pair *pair);
