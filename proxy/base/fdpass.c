#include "base/fdpass.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FDPASS_MAX * sizeof(int))];
};

/* There is no padding at the end, where the kernel would fit a descriptor that nobody expects. */
static size_t control_size(size_t count)
{
    if (count > FDPASS_MAX)
        abort();
    return count ? CMSG_LEN(count * sizeof(int)) : 0;
}

static struct iovec iovec_of(struct slice bytes)
{
    return (struct iovec){(char *)bytes.ptr, bytes.len};
}

ssize_t fdpass_sendmsg(int socket, int flags, struct slice head, struct slice body, const int *fds,
                       size_t count)
{
    struct iovec parts[] = {iovec_of(head), iovec_of(body)};
    union control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};

    if (count) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = message.msg_controllen = control_size(count);
        memcpy(control.bytes + CMSG_LEN(0), fds, count * sizeof(int));
        message.msg_control = &control;
    }

    ssize_t len = TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));

    /* All that the user's processes have in flight count against the sender's limit on files. */
    if (len < 0 && errno == ETOOMANYREFS)
        errno = EMFILE;
    return len;
}

ssize_t fdpass_recvmsg(int socket, int flags, void *room, size_t size, int *fds, size_t count)
{
    union control control = {.bytes = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){room, size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = control_size(count),
    };
    ssize_t len = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
    size_t received = 0;

    if (len >= 0 && control.header.cmsg_type == SCM_RIGHTS)
        received = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t i = 0; i < count; i++) {
        fds[i] = -1;
        if (i < received)
            memcpy(&fds[i], control.bytes + CMSG_LEN(i * sizeof(int)), sizeof(int));
    }
    if (len < 0 || !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return len;
    for (size_t i = 0; i < count; i++)
        fd_close(&fds[i]);
    errno = message.msg_flags & MSG_CTRUNC && received < count ? EMFILE : EPROTO;
    return -1;
}

bool fdpass_send(int socket, char first, struct slice body, int fd)
{
    return fdpass_sendmsg(socket, MSG_DONTWAIT, (struct slice){&first, 1}, body, &fd, fd >= 0) > 0;
}

bool fdpass_receive(int socket, int flags, size_t max, struct buf *message, int *fd)
{
    ssize_t len =
        fdpass_recvmsg(socket, flags | MSG_DONTWAIT, buf_reserve(message, max), max, fd, 1);

    if (len == 0) {
        fd_close(fd);
        errno = EPROTO;
    }
    if (len <= 0)
        return false;
    buf_commit(message, (size_t)len);
    return true;
}
