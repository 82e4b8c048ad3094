/* Framing for the channel. Both ends are one program, so a header travels as it lies in memory. */
#include "sandbox/init_protocol.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/fdpass.h"
#include "base/file.h"

struct header {
    uint64_t len;
    uint32_t type;
    uint32_t listener_mask; /* Bit i is set if listener i is attached. */
};

_Static_assert((int)LISTENER_COUNT <= (int)FDPASS_MAX, "the listeners travel in one message");

static bool send_all(int channel, struct slice bytes)
{
    while (bytes.len) {
        ssize_t count = TEMP_FAILURE_RETRY(send(channel, bytes.ptr, bytes.len, MSG_NOSIGNAL));

        if (count < 0)
            return false;
        slice_take(&bytes, (size_t)count);
    }
    return true;
}

bool init_protocol_send(int channel, enum init_protocol_message type, struct slice body,
                        const struct listeners *listeners)
{
    struct header header = {.len = body.len, .type = type};
    int fds[LISTENER_COUNT] = {0};
    size_t attached = 0;

    for (unsigned i = 0; listeners && i < LISTENER_COUNT; i++) {
        if (listeners->fds[i] >= 0) {
            header.listener_mask |= 1U << i;
            fds[attached++] = listeners->fds[i];
        }
    }

    ssize_t count = fdpass_sendmsg(
        channel, 0, (struct slice){(const char *)&header, sizeof(header)}, body, fds, attached);

    if (count < (ssize_t)sizeof(header))
        return false;
    slice_take(&body, (size_t)count - sizeof(header));
    return send_all(channel, body);
}

static bool receive_body(int channel, struct buf *body, size_t len)
{
    while (len) {
        ssize_t count = TEMP_FAILURE_RETRY(recv(channel, buf_reserve(body, len), len, MSG_WAITALL));

        if (count <= 0)
            return false;
        buf_commit(body, (size_t)count);
        len -= (size_t)count;
    }
    return true;
}

/* Move the descriptors in `attached` to the places that `mask` names. False if there are too few.
 */
static bool place_listeners(struct listeners *attached, uint32_t mask, struct listeners *listeners)
{
    int *next = attached->fds;

    for (unsigned i = 0; i < LISTENER_COUNT; i++) {
        if (!(mask & 1U << i))
            continue;
        if (*next < 0)
            return false;
        listeners->fds[i] = *next;
        *next++ = -1;
    }
    return true;
}

enum init_protocol_message init_protocol_receive(int channel, struct buf *body,
                                                 struct listeners *listeners)
{
    struct header header;
    CLEANUP(listeners_close) struct listeners attached;

    for (unsigned i = 0; i < LISTENER_COUNT; i++)
        attached.fds[i] = -1;
    if (listeners)
        *listeners = attached;
    if (fdpass_recvmsg(channel, MSG_WAITALL, &header, sizeof(header), attached.fds,
                       listeners ? LISTENER_COUNT : 0) == sizeof(header) &&
        (!listeners || place_listeners(&attached, header.listener_mask, listeners)) &&
        header.len <= SANDBOX_MESSAGE_MAX && receive_body(channel, body, (size_t)header.len))
        return (enum init_protocol_message)header.type;
    if (listeners)
        listeners_close(listeners);
    return INIT_CLOSED;
}

struct listeners init_protocol_carrier(const int *fds, size_t count)
{
    struct listeners carrier;

    for (size_t i = 0; i < LISTENER_COUNT; i++)
        carrier.fds[i] = i < count ? fds[i] : -1;
    return carrier;
}

bool init_protocol_give(int channel, int *fd)
{
    const struct listeners carrier = init_protocol_carrier(fd, 1);
    bool sent = init_protocol_send(channel, INIT_DESCRIPTOR, S(""), &carrier);

    fd_close(fd);
    return sent;
}

bool init_protocol_take(int channel, int *fd)
{
    AUTO_BUF struct buf body = {0};
    struct listeners carrier;
    bool taken = init_protocol_receive(channel, &body, &carrier) == INIT_DESCRIPTOR;

    *fd = carrier.fds[0];
    return taken;
}
