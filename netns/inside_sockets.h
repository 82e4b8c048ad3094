/* How keymoat gets at the workload's loopback. A socket stays in the network namespace where it was
 * made, so whoever holds a fresh one from inside can connect there for a published port, or listen
 * there for one of the host's. Init keeps a short queue of them full, so nobody has to ask. */
#pragma once

#include <sys/socket.h>

#include "base/macros.h"

struct inside_socket_pair {
    int v4, v6; /* Non-blocking TCP sockets. `v6` is -1 where the kernel has no IPv6. */
};

/* Make the queue: `ends[0]` to take from, and `ends[1]` to supply. Sets errno. */
MUST_USE bool inside_sockets_open(int ends[2]);

/* Add one pair of sockets to `queue`, which is writable. False if its other end is closed. */
MUST_USE bool inside_sockets_supply(int queue);

/* Never waits. On failure errno is EAGAIN if there will be more. */
MUST_USE bool inside_sockets_take(int queue, struct inside_socket_pair *pair);

/* The same, but it waits a little for init to refill the queue. */
MUST_USE bool inside_sockets_await(int queue, struct inside_socket_pair *pair);
