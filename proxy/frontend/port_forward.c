/* Each connection uses up a pair of sockets from inside (netns/inside_sockets.h). `localhost` may
 * have meant either family to the workload's server, so the caller's own is tried first, and then
 * the other. */
#include "frontend/port_forward.h"

#include <errno.h>

#include "base/file.h"
#include "conn/relay.h"
#include "netns/inside_sockets.h"
#include "request/context.h"

struct port_forward {
    struct worker_context *worker;
    struct forwarded_port port;
    struct event accept_event, retry;
    LIST_HEAD(, port_conn) visits;
};

struct port_conn {
    struct port_forward *port_forward;
    int client;
    int sockets[2]; /* in the order of trying */
    size_t turn;
    struct event connected;
    LIST_ENTRY(port_conn) link;
};

static void end_visit(struct port_conn *port_conn)
{
    if (port_conn->client >= 0) {
        /* A reset is the nearest thing to the refusal that the caller should have had. */
        setsockopt(port_conn->client, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
        port_conn->port_forward->worker->port_forward_count--;
    }
    fd_close(&port_conn->client);
    fd_close(&port_conn->sockets[0]);
    fd_close(&port_conn->sockets[1]);
    LIST_REMOVE(port_conn, link);
    free(port_conn);
}

static void on_connected(evutil_socket_t fd, short what, void *argument);

static void try_next(struct port_conn *port_conn)
{
    const struct forwarded_port *port = &port_conn->port_forward->port;

    for (; port_conn->turn < COUNT_OF(port_conn->sockets); port_conn->turn++) {
        bool is_v4 = (port->family == AF_INET) == (port_conn->turn == 0);
        struct address loopback = address_loopback(is_v4 ? AF_INET : AF_INET6);
        union socket_address target;
        socklen_t len = address_to_socket(&loopback, port->inner, &target);
        int fd = port_conn->sockets[port_conn->turn];

        if (fd >= 0 && (connect(fd, &target.any, len) == 0 || errno == EINPROGRESS)) {
            event_assign(&port_conn->connected, port_conn->port_forward->worker->loop.events, fd,
                         EV_WRITE, on_connected, port_conn);
            timer_start(&port_conn->connected, DIAL_MS);
            return;
        }
    }
    end_visit(port_conn);
}

static void on_connected(evutil_socket_t fd, short what, void *argument)
{
    struct port_conn *port_conn = argument;
    struct port_forward *port_forward = port_conn->port_forward;
    int failure;

    if (!(what & EV_WRITE) ||
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)}) != 0 ||
        failure) {
        port_conn->turn++;
        try_next(port_conn);
        return;
    }

    struct stream *client = stream_new(&port_forward->worker->loop, port_conn->client);

    client->open_count = &port_forward->worker->port_forward_count;
    leg_pair(relay_new(client), relay_new(stream_new(&port_forward->worker->loop, fd)));
    port_conn->client = port_conn->sockets[port_conn->turn] = -1;
    end_visit(port_conn);
}

static void rest(struct port_forward *port_forward, unsigned milliseconds)
{
    event_del(&port_forward->accept_event);
    timer_start(&port_forward->retry, milliseconds);
}

static void on_connection(evutil_socket_t listener, UNUSED short what, void *argument)
{
    struct port_forward *port_forward = argument;
    struct inside_socket_pair pair;

    if (port_forward->worker->port_forward_count >= PORT_FORWARD_MAX ||
        !inside_sockets_take(port_forward->worker->inside_sockets, &pair)) {
        rest(port_forward, PORT_FORWARD_RETRY_MS);
        return;
    }

    struct port_conn *port_conn = NEW(struct port_conn);
    bool is_v4 = port_forward->port.family == AF_INET;

    *port_conn = (struct port_conn){
        .port_forward = port_forward,
        .client = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC),
        .sockets = {is_v4 ? pair.v4 : pair.v6, is_v4 ? pair.v6 : pair.v4},
    };
    LIST_INSERT_HEAD(&port_forward->visits, port_conn, link);
    if (port_conn->client < 0) {
        end_visit(port_conn);
        rest(port_forward, CLIENT_ACCEPT_RETRY_MS);
        return;
    }
    port_forward->worker->port_forward_count++;
    try_next(port_conn);
}

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    event_add(argument, NULL);
}

static void *port_forward_open(struct worker_context *worker, const void *setting)
{
    struct port_forward *port_forward = NEW(struct port_forward);
    struct event_base *events = worker->loop.events;

    port_forward->worker = worker;
    port_forward->port = *(const struct forwarded_port *)setting;
    event_assign(&port_forward->accept_event, events, port_forward->port.listener,
                 EV_READ | EV_PERSIST, on_connection, port_forward);
    evtimer_assign(&port_forward->retry, events, on_retry, &port_forward->accept_event);
    event_add(&port_forward->accept_event, NULL);
    return port_forward;
}

static void port_forward_close(void *opened)
{
    struct port_forward *port_forward = opened;

    for (struct port_conn *port_conn = LIST_FIRST(&port_forward->visits), *next; port_conn;
         port_conn = next) {
        next = LIST_NEXT(port_conn, link);
        event_del(&port_conn->connected);
        end_visit(port_conn);
    }
    event_del(&port_forward->accept_event);
    event_del(&port_forward->retry);
    free(port_forward);
}

struct frontend port_forward_frontend(const struct forwarded_port *port)
{
    return (struct frontend){
        .open = port_forward_open, .close = port_forward_close, .setting = port};
}
