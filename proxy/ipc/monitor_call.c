#include "ipc/monitor_call.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/fdpass.h"
#include "base/file.h"
#include "base/mem.h"

static bool post(int socket, char first, struct slice body, int fd)
{
    errno = EMSGSIZE;
    return body.len < MONITOR_CALL_MAX && fdpass_send(socket, first, body, fd);
}

/* A message is far smaller than the room that it is given, and wiping all that room would cost more
 * than the rest of the call. `message` gets one spare byte, so that a terminator moves nothing. */
static bool receive(int socket, struct buf *message, int *fd)
{
    AUTO_BUF struct buf room = {0};

    if (!fdpass_receive(socket, 0, MONITOR_CALL_MAX, &room, fd))
        return false;
    (void)!buf_reserve(message, buf_len(&room) + 1);
    buf_add(message, buf_slice(&room));
    explicit_bzero(room.data, room.end);
    return true;
}

static void on_answer(evutil_socket_t fd, short what, void *argument)
{
    struct monitor_call *call = argument;
    CLEANUP(buf_wipe) struct buf message = {0};
    AUTO_CLOSE int enclosed = -1;
    bool has_answer = what & EV_READ && receive(fd, &message, &enclosed);

    monitor_call_cancel(call);
    call->timed_out = !(what & EV_READ) && fd >= 0;
    call->enclosed = &enclosed;
    if (has_answer) {
        const char *bytes = buf_string(&message);

        call->answered(call, bytes[0] == '+', (struct slice){bytes + 1, buf_len(&message) - 1});
    } else if (fd < 0) {
        call->answered(call, false, slice_of(strerror(call->cause)));
    } else {
        call->answered(call, false,
                       what & EV_READ ? S("keymoat's supervisor gave no answer")
                                      : S("no answer came in time"));
    }
}

/* A call that cannot be sent is still answered, when its socket closes or its deadline passes. */
void monitor_call_send(struct monitor_call *call, struct loop *loop, int monitor_fd,
                       enum monitor_call_kind kind, struct slice body, unsigned timeout_ms)
{
    int ends[2] = {-1, -1};
    bool has_socket = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;

    if (has_socket && !post(monitor_fd, (char)kind, body, ends[1]) && errno == EMFILE) {
        has_socket = false;
        fd_close(&ends[0]);
    }
    call->cause = errno;
    fd_close(&ends[1]);
    call->is_pending = true;
    event_assign(&call->readable, loop->events, ends[0], has_socket ? EV_READ : 0, on_answer, call);
    timer_start(&call->readable, has_socket ? timeout_ms : 0);
}

void monitor_call_cancel(struct monitor_call *call)
{
    if (call->is_pending) {
        call->is_pending = false;
        event_del(&call->readable);
        fd_close(&(int){event_get_fd(&call->readable)});
    }
}

int monitor_call_take(int monitor_fd, struct buf *message)
{
    int asker;

    errno = 0;
    return receive(monitor_fd, message, &asker) ? asker : -1;
}

bool monitor_call_answer(int asker, bool granted, struct slice answer)
{
    return post(asker, granted ? '+' : '-', answer, -1);
}

void monitor_call_grant_descriptor(int asker, struct slice answer, int fd)
{
    post(asker, '+', answer, fd);
}

static void *exit_on_hang_up(void *asker)
{
    while (poll(&(struct pollfd){.fd = *(const int *)asker}, 1, -1) != 1)
        continue;
    _exit(EXIT_SUCCESS);
}

bool monitor_call_exit_on_hang_up(int asker)
{
    static int watched;
    pthread_t thread;

    watched = asker;
    return pthread_create(&thread, NULL, exit_on_hang_up, &watched) == 0;
}
