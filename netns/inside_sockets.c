#include "netns/inside_sockets.h"

#include <errno.h>

#include "base/bounds.h"
#include "base/fdpass.h"
#include "base/file.h"

#define REQUEST_ONE "1"
#define REQUEST_ALL "*"

bool inside_sockets_open(int ends[2])
{
    int room = SANDBOX_INSIDE_SOCKETS_QUEUE;

    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
           setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) == 0;
}

void inside_sockets_supply(struct pollfd *queue)
{
    char request = 0;

    if (queue->events == POLLIN && recv(queue->fd, &request, 1, 0) == 1 && request == *REQUEST_ALL)
        queue->events = POLLOUT;

    AUTO_CLOSE int v4 = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    AUTO_CLOSE int v6 = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (v4 >= 0 &&
        fdpass_sendmsg(queue->fd, 0, S("s"), S(""), (int[]){v4, v6}, v6 < 0 ? 1 : 2) == 1)
        return;
    if (errno == EPIPE || errno == ECONNRESET)
        queue->fd = -1;
    else
        poll(NULL, 0, CLIENT_ACCEPT_RETRY_MS); /* A shortage of descriptors or memory may pass. */
}

void inside_sockets_keep_full(int queue)
{
    send(queue, REQUEST_ALL, 1, MSG_NOSIGNAL);
}

bool inside_sockets_take(int queue, struct inside_socket_pair *pair)
{
    int fds[2];
    ssize_t len = fdpass_recvmsg(queue, 0, &(char){0}, 1, fds, COUNT_OF(fds));

    *pair = (struct inside_socket_pair){fds[0], fds[1]};
    if (len >= 0 && pair->v4 < 0)
        errno = EPIPE;
    return pair->v4 >= 0;
}

bool inside_sockets_await(int queue, struct inside_socket_pair *pair)
{
    send(queue, REQUEST_ONE, 1, MSG_NOSIGNAL);
    while (!inside_sockets_take(queue, pair))
        if (errno != EAGAIN || poll(&(struct pollfd){queue, POLLIN, 0}, 1, SANDBOX_PROBE_MS) != 1)
            return false;
    return true;
}
