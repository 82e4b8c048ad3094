/* Whole messages on a connection to or from an SSH agent. These functions wait, and set errno when
 * they fail. */
#pragma once

#include "base/buf.h"

struct agent_transport {
    int fd;
    int cancel_fd;       /* a socket whose hanging up ends any wait; or -1 */
    unsigned timeout_ms; /* for each message */
};

MUST_USE bool agent_send(const struct agent_transport *connection, struct slice message);

/* `message` is replaced. EMSGSIZE means that it is larger than AGENT_MESSAGE_MAX. */
MUST_USE bool agent_receive(const struct agent_transport *connection, struct buf *message);

/* Ask the agent at `path` one thing. */
MUST_USE bool agent_call(const char *path, struct slice request, unsigned timeout_ms, int cancel_fd,
                         struct buf *reply);

/* The same, after the message `bind` unless that is empty. As in ssh, the agent may refuse that. */
MUST_USE bool agent_call_bound(const char *path, struct slice bind, struct slice request,
                               unsigned timeout_ms, int cancel_fd, struct buf *reply);
