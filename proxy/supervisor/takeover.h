/* A restart that refuses nobody: a new `serve` gets the listening sockets of the one that runs, by
 * its control socket. Both hold them until the new one serves, and only then does the old one
 * drain. So the backlog is never lost, and a new one that fails to start changes nothing. */
#pragma once

#include "base/file.h"
#include "net/listen.h"
#include "supervisor/poll_loop.h"

struct supervisor;

enum listener_role {
    ROLE_PROXY,
    ROLE_ADMIN,
    ROLE_COUNT
};

/* Zeroed, it can be freed. */
struct takeover {
    struct supervisor *supervisor;
    bool is_forced;          /* --take-over */
    struct buf command;      /* this server's arguments and working folder */
    char *names[ROLE_COUNT]; /* of its addresses, spelt alike by any process; or NULL */

    struct descriptors predecessors; /* connections to those that have lent it a socket */
    bool is_refused;

    struct watcher successor; /* a connection from one that it has lent to; or -1 */
    void (*on_replaced)(void *owner);
    void *owner;
};

/* Listen at `address`, or borrow the socket of a server that has the same state folder. -1 if
 * neither can be done. */
MUST_USE int takeover_listen(struct takeover *takeover, enum listener_role role,
                             const struct listen_address *address, struct error *error);

/* This server now serves, so its predecessors may drain. */
void takeover_commit(struct takeover *takeover);

/* From now on lend the supervisor's sockets, and call `on_replaced` once a successor serves. */
void takeover_offer(struct takeover *takeover, void (*on_replaced)(void *owner), void *owner);

void takeover_free(struct takeover *takeover);
