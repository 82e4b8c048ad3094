#include "frontend/acceptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/print.h"

/* Two fifths of the descriptors are for clients, as many for their servers, and the rest for
 * parallel connection attempts and idle connections. */
size_t acceptor_clients_for(uint64_t files)
{
    uint64_t share =
        files > 2 * (uint64_t)SPARE_DESCRIPTORS ? (files - SPARE_DESCRIPTORS) / 5 * 2 : 1;

    return share < CLIENTS_MAX ? (size_t)share : CLIENTS_MAX;
}

/* In a process with threads, the kernel waits out an RCU grace period, some 15 ms, whenever it
 * doubles the table of descriptors. The loop would stand still at 64 of them, at 128, and so on. */
static void grow_table(rlim_t count)
{
    AUTO_CLOSE int last = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, (int)count - 1);
}

size_t acceptor_raise_limit(void)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    grow_table(MIN(files.rlim_cur, READY_DESCRIPTORS));
    return acceptor_clients_for(files.rlim_cur);
}

static void complain(struct acceptor *acceptor)
{
    if (!acceptor->has_complained)
        print_line(PRINT_ERROR, "cannot accept a connection: %m; clients wait until that passes%s",
                   errno == EMFILE ? ". Raise 'ulimit -n'" : "");
    acceptor->has_complained = true;
}

static void accept_up_to(struct acceptor *acceptor, int count)
{
    struct worker_context *worker = acceptor->worker;
    int listener = event_get_fd(&acceptor->readable);

    for (int i = 0; i < count; i++) {
        bool has_room = *acceptor->open_count < acceptor->limit;
        int fd = has_room ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;

        if (fd < 0) {
            if (!has_room || (errno != EAGAIN && errno != ECONNABORTED)) {
                if (has_room)
                    complain(acceptor);
                event_del(&acceptor->readable);
                timer_start(&acceptor->retry, CLIENT_ACCEPT_RETRY_MS);
            }
            return;
        }

        struct stream *stream = stream_new(&worker->loop, fd);

        if (acceptor->open_count == &worker->client_count)
            worker->last_accept_us = clock_us();
        stream->open_count = acceptor->open_count;
        ++*acceptor->open_count;
        acceptor->admit(acceptor, stream);
    }
}

static void on_readable(UNUSED evutil_socket_t listener, UNUSED short what, void *acceptor)
{
    accept_up_to(acceptor, ACCEPTS_PER_TURN);
}

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    event_add(argument, NULL);
}

void acceptor_open(struct acceptor *acceptor, struct worker_context *worker, int fd,
                   void (*admit)(struct acceptor *acceptor, struct stream *stream))
{
    struct event_base *events = worker->loop.events;

    *acceptor = (struct acceptor){
        .worker = worker,
        .admit = admit,
        .open_count = &worker->client_count,
        .limit = worker->client_limit,
    };
    event_assign(&acceptor->readable, events, fd, EV_READ | EV_PERSIST, on_readable, acceptor);
    evtimer_assign(&acceptor->retry, events, on_retry, &acceptor->readable);
    if (fd >= 0)
        event_add(&acceptor->readable, NULL);
}

void acceptor_close(struct acceptor *acceptor)
{
    event_del(&acceptor->readable);
    event_del(&acceptor->retry);
}

void acceptor_finish(struct acceptor *acceptor)
{
    if (!acceptor->worker->loop.stopping)
        accept_up_to(acceptor, SOMAXCONN);
    acceptor_close(acceptor);
    close(event_get_fd(&acceptor->readable));
}
