/* The conversation between keymoat and the sandbox's init, on a Unix stream socket.
 *
 *     keymoat                init
 *     FRAME        ──▶
 *     DESCRIPTOR   ──▶       a file that holds the plan
 *                  ◀──       READY, with the listeners and waivers; or FAILED, with the reason
 *                  ◀──       DESCRIPTOR, for each of enum sandbox_handle
 *     FOREGROUND or BACKGROUND, which starts the command
 *     orders ...   ──▶
 *                  ◀──       STOPPED ..., TIMED_OUT
 *
 * The result is init's exit status.
 *
 * EXEC gives init a further channel, whose other end `keymoat exec` has. A child of init speaks
 * on that (exec_session.h):
 *
 *     COMMAND      ──▶
 *                  ◀──       READY, and a DESCRIPTOR for the terminal; or FAILED
 *     the same as above, from FOREGROUND or BACKGROUND on
 *                  ◀──       EXITED
 *
 * A gate sends its server one message: GATE, with the listeners and its resolv.conf. A server that
 * publishes ports sends it one DESCRIPTOR, the queue to fill with sockets (inside_sockets.h). */
#pragma once

#include "base/buf.h"
#include "net/listeners.h"

enum init_protocol_message {
    INIT_CLOSED, /* Never sent: the other side has gone, or its message was malformed. */
    INIT_GATE,   /* Its number is fixed, since two containers may differ in version. */
    INIT_FRAME,
    INIT_READY,
    INIT_FAILED,
    INIT_DESCRIPTOR,
    INIT_FOREGROUND, /* Put the command in the foreground of its terminal. */
    INIT_BACKGROUND, /* Put it in the background. */
    INIT_SIGNAL,     /* Signal the command. The body is one byte, the signal's number. */
    INIT_SIGNAL_JOB, /* Signal the command's process group. The body is the same. */
    INIT_STOPPED,    /* The command has been stopped by the signal in the body. */
    INIT_TIMED_OUT,
    INIT_EXEC,    /* It carries the channel, as a DESCRIPTOR would. */
    INIT_COMMAND, /* See exec_session_send_command(). */
    INIT_EXITED,  /* The body is one byte, the status to exit with. */
};

/* Both block if `channel` does. A message of a few KiB arrives in one piece. `listeners` is NULL
 * for one that carries none. */
bool init_protocol_send(int channel, enum init_protocol_message type, struct slice body,
                        const struct listeners *listeners);
MUST_USE enum init_protocol_message init_protocol_receive(int channel, struct buf *body,
                                                          struct listeners *listeners);

/* Up to LISTENER_COUNT descriptors in the guise of listeners, for a message to carry. */
struct listeners init_protocol_carrier(const int *fds, size_t count);

/* Send or receive one descriptor, which may be -1. Sending closes it. */
MUST_USE bool init_protocol_give(int channel, int *fd);
MUST_USE bool init_protocol_take(int channel, int *fd);
