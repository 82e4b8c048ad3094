/* How a worker asks the supervisor for what it cannot do itself.
 *
 * A monitor call is one datagram on the monitor socket, with a socket for its answer attached. So
 * answers need no numbers, whoever does the work can answer directly, and either side sees the
 * other give up. */
#pragma once

#include "base/buf.h"
#include "net/loop.h"

/* A question is answered with `once`, `run` or `no`, and then a newline and who said so.
 *
 * A monitor call's first byte. The first two go on with a line that names a binding: its tenant's
 * generation, a slash, and its index in the keyring. */
enum monitor_call_kind {
    MONITOR_CALL_LEASE = 'l',    /* followed by a line with any refused secret, and a session */
    MONITOR_CALL_LOGIN = 'i',    /* followed by a request (mint/login.h) */
    MONITOR_CALL_APPROVAL = 'a', /* followed by a line with a host, and a question in JSON */
    MONITOR_CALL_OFFER = 'o',    /* the same, of a request that has been denied already */
    MONITOR_CALL_RESOLVE = 'r',  /* an empty line and a name; answered with packed addresses */
    MONITOR_CALL_KEYS = 'k',     /* an empty line and a packed key_source; answered with a JWKS */
    MONITOR_CALL_GATE = 'g',     /* for a connection to the gate; refused with errno as a byte */
    MONITOR_CALL_STORE = 's',    /* for a connection to the store's Unix socket */
    MONITOR_CALL_REVOCATIONS = 'v', /* an empty line and a question (store/revocation_file.h) */
};

/* The worker embeds one, zeroed, and sets the callback. */
struct monitor_call {
    /* Called once, from the loop. Unless it is `granted`, `answer` says why not, and is a string.
     */
    void (*answered)(struct monitor_call *call, bool granted, struct slice answer);

    /* During `answered`: a descriptor that came with the answer, or -1. To keep it, store -1
     * here. */
    int *enclosed;
    bool is_pending, timed_out;
    int cause; /* errno, if the call could not be sent */
    struct event readable;
};

void monitor_call_send(struct monitor_call *call, struct loop *loop, int monitor_fd,
                       enum monitor_call_kind kind, struct slice body, unsigned timeout_ms);

/* Harmless if it is not pending. */
void monitor_call_cancel(struct monitor_call *call);

/* For the supervisor: read one call into `message`, and return the socket for its answer. Otherwise
 * return -1, with errno EMFILE if there was no descriptor for that socket. */
MUST_USE int monitor_call_take(int monitor_fd, struct buf *message);

/* False if the worker is no longer waiting. */
bool monitor_call_answer(int asker, bool granted, struct slice answer);
void monitor_call_grant_descriptor(int asker, struct slice answer, int fd);

/* For a child whose work cannot be interrupted: exit as soon as the worker is no longer waiting,
 * since the supervisor waits for its children at the end. */
MUST_USE bool monitor_call_exit_on_hang_up(int asker);
