#include "ssh/agent_transport.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "net/loop.h"
#include "ssh/wire.h"

static uint64_t deadline_of(const struct agent_transport *connection)
{
    return clock_us() + connection->timeout_ms * UINT64_C(1000);
}

static bool await(const struct agent_transport *connection, short events, uint64_t deadline_us)
{
    struct pollfd polled[] = {{connection->fd, events, 0}, {connection->cancel_fd, 0, 0}};
    uint64_t now_us = clock_us();
    int left_ms = now_us < deadline_us ? (int)((deadline_us - now_us) / 1000) : 0;

    if (TEMP_FAILURE_RETRY(poll(polled, COUNT_OF(polled), left_ms)) > 0 && !polled[1].revents)
        return true;
    errno = ETIMEDOUT;
    return false;
}

bool agent_send(const struct agent_transport *connection, struct slice message)
{
    uint64_t deadline_us = deadline_of(connection);
    AUTO_BUF struct buf framed = {0};

    ssh_add_string(&framed, message);
    while (buf_len(&framed)) {
        ssize_t count = await(connection, POLLOUT, deadline_us)
                            ? send(connection->fd, buf_slice(&framed).ptr, buf_len(&framed),
                                   MSG_DONTWAIT | MSG_NOSIGNAL)
                            : -1;

        if (count < 0)
            return false;
        buf_consume(&framed, (size_t)count);
    }
    return true;
}

static bool receive_bytes(const struct agent_transport *connection, size_t len,
                          uint64_t deadline_us, struct buf *bytes)
{
    for (buf_clear(bytes); buf_len(bytes) < len;) {
        size_t left = len - buf_len(bytes);
        ssize_t count = await(connection, POLLIN, deadline_us)
                            ? recv(connection->fd, buf_reserve(bytes, left), left, MSG_DONTWAIT)
                            : -1;

        if (count == 0)
            errno = ECONNRESET;
        if (count <= 0)
            return false;
        buf_commit(bytes, (size_t)count);
    }
    return true;
}

bool agent_receive(const struct agent_transport *connection, struct buf *message)
{
    uint64_t deadline_us = deadline_of(connection);

    if (!receive_bytes(connection, sizeof(uint32_t), deadline_us, message))
        return false;

    uint64_t len = slice_big_endian(buf_slice(message));

    errno = EMSGSIZE;
    return len <= AGENT_MESSAGE_MAX && receive_bytes(connection, len, deadline_us, message);
}

bool agent_call(const char *path, struct slice request, unsigned timeout_ms, int cancel_fd,
                struct buf *reply)
{
    return agent_call_bound(path, S(""), request, timeout_ms, cancel_fd, reply);
}

bool agent_call_bound(const char *path, struct slice bind, struct slice request,
                      unsigned timeout_ms, int cancel_fd, struct buf *reply)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const struct agent_transport connection = {fd, cancel_fd, timeout_ms};

    if (strlen(path) >= sizeof(address.sun_path)) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(address.sun_path, path, strlen(path));
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
           (!bind.len || (agent_send(&connection, bind) && agent_receive(&connection, reply))) &&
           agent_send(&connection, request) && agent_receive(&connection, reply);
}
