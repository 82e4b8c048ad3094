#include "supervisor/gate_server.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/print.h"
#include "netns/inside_sockets.h"
#include "sandbox/init_protocol.h"
#include "supervisor/poll_loop.h"
#include "supervisor/signals.h"

struct gate {
    const struct listeners *listeners;
    struct buf resolv_conf; /* containers that share a network are given the same file */
    struct watcher signals, socket, server, queue;
    bool stopping;
};

int gate_server_listen(const struct listen_address *address, struct error *error)
{
    int fd = listen_on(address, error);

    if (fd >= 0 && chmod(address->local.sun_path, 0660) != 0) {
        error_errno(error, "cannot open %s to its group", address->text);
        fd_close(&fd);
    }
    return fd;
}

static bool on_signal(void *owner, UNUSED struct error *error)
{
    struct gate *gate = owner;

    gate->stopping |= signals_take(gate->signals.fd).ssi_signo != 0;
    return true;
}

static bool on_arrival(void *owner, struct error *error)
{
    struct gate *gate = owner;
    int *server = &gate->server.fd;

    *server = accept4(gate->socket.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (*server < 0)
        return errno == EAGAIN || errno == ECONNABORTED ||
               error_errno(error, "cannot accept a server");
    if (init_protocol_send(*server, INIT_GATE, buf_slice(&gate->resolv_conf), gate->listeners)) {
        print_line(PRINT_NOTICE, "a server has the listeners");
        gate->socket.events = 0;
    } else {
        fd_close(server);
    }
    return true;
}

static bool on_room(void *owner, UNUSED struct error *error)
{
    struct gate *gate = owner;
    struct pollfd queue = {.fd = gate->queue.fd, .events = POLLOUT};

    inside_sockets_supply(&queue);
    if (queue.fd < 0)
        fd_close(&gate->queue.fd);
    return true;
}

/* A server sends at most a queue. Anything else means that it has hung up. */
static bool on_server(void *owner, UNUSED struct error *error)
{
    struct gate *gate = owner;

    fd_close(&gate->queue.fd);
    if (init_protocol_take(gate->server.fd, &gate->queue.fd))
        return true;
    fd_close(&gate->queue.fd);
    print_line(PRINT_NOTICE, "the server has gone; connections will wait for the next");
    fd_close(&gate->server.fd);
    gate->socket.events = POLLIN;
    return true;
}

bool gate_server_serve(int socket, const struct listeners *listeners, struct error *error)
{
    CLEANUP(poll_loop_free) struct poll_loop loop = {0};
    struct gate gate = {
        .listeners = listeners,
        .signals = {signals_hold((const int[]){SIGINT, SIGTERM, 0}, error), POLLIN, on_signal,
                    &gate},
        .socket = {socket, POLLIN, on_arrival, &gate},
        .server = {-1, POLLIN, on_server, &gate},
        .queue = {-1, POLLOUT, on_room, &gate},
    };
    bool is_well = gate.signals.fd >= 0;
    struct error unread;

    if (!file_read("/etc/resolv.conf", GATE_RESOLV_CONF_MAX, &gate.resolv_conf, &unread)) {
        if (errno == EFBIG)
            print_line(PRINT_ERROR, "warning: %s, so it is taken to be empty", unread.text);
        buf_clear(&gate.resolv_conf);
    }
    poll_loop_add(&loop, &gate.signals);
    poll_loop_add(&loop, &gate.socket);
    poll_loop_add(&loop, &gate.queue);
    poll_loop_add(&loop, &gate.server);
    print_line(PRINT_NOTICE, "waiting for a server");
    while (is_well && !gate.stopping)
        is_well = poll_loop_turn(&loop, error);
    fd_close(&gate.queue.fd);
    fd_close(&gate.server.fd);
    fd_close(&gate.signals.fd);
    buf_free(&gate.resolv_conf);
    return is_well;
}
