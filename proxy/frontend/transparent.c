#include "frontend/transparent.h"

#include "frontend/acceptor.h"
#include "frontend/detect_protocol.h"
#include "frontend/dns_server.h"
#include "frontend/remote_forward.h"

enum {
    ORIGINAL_DESTINATION = 80 /* SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST alike */
};

struct detectors {
    struct acceptor tcp4, tcp6, dns_tcp;
    struct event dns_udp;
};

static bool find_destination(int fd, int level, struct address *address, uint16_t *port)
{
    union socket_address found;

    return getsockopt(fd, level, ORIGINAL_DESTINATION, &found, &(socklen_t){sizeof(found)}) == 0 &&
           address_from_socket(&found.any, address, port);
}

void transparent_admit(struct worker_context *worker, struct stream *stream, struct hostname host,
                       uint16_t port)
{
    const struct client_info caller = {.dialled = {SCHEME_TCP, host, port}, .is_redirected = true};

    (worker->remote_forward ? remote_forward_start : detect_protocol_start)(worker, stream,
                                                                            &caller);
}

static void admit(struct worker_context *worker, struct stream *stream, int level)
{
    struct address address;
    uint16_t port;

    if (!find_destination(stream->fd, level, &address, &port)) {
        stream_abort(stream);
        return;
    }

    const struct hostname *name = dns_responder_name_of(worker->names, &address);

    transparent_admit(worker, stream, name ? *name : hostname_of_address(&address), port);
}

static void admit_tcp4(struct acceptor *acceptor, struct stream *stream)
{
    admit(acceptor->worker, stream, SOL_IP);
}

static void admit_tcp6(struct acceptor *acceptor, struct stream *stream)
{
    admit(acceptor->worker, stream, SOL_IPV6);
}

static void admit_dns(struct acceptor *acceptor, struct stream *stream)
{
    dns_server_start(acceptor->worker, stream);
}

static void on_queries(evutil_socket_t fd, UNUSED short what, void *worker)
{
    dns_server_read(worker, fd);
}

static void *redirect_open(struct worker_context *worker, const void *setting)
{
    const int *fds = ((const struct listeners *)setting)->fds;
    struct detectors *detectors = NEW(struct detectors);

    if (fds[LISTENER_DENIALS] >= 0)
        worker->denials_file = fds[LISTENER_DENIALS];
    acceptor_open(&detectors->tcp4, worker, fds[LISTENER_TCP4], admit_tcp4);
    acceptor_open(&detectors->tcp6, worker, fds[LISTENER_TCP6], admit_tcp6);
    acceptor_open(&detectors->dns_tcp, worker, fds[LISTENER_DNS_TCP], admit_dns);
    event_assign(&detectors->dns_udp, worker->loop.events, fds[LISTENER_DNS_UDP],
                 EV_READ | EV_PERSIST, on_queries, worker);
    event_add(&detectors->dns_udp, NULL);
    return detectors;
}

static void redirect_close(void *opened)
{
    struct detectors *detectors = opened;

    acceptor_close(&detectors->tcp4);
    acceptor_close(&detectors->tcp6);
    acceptor_close(&detectors->dns_tcp);
    dns_server_forget(event_get_callback_arg(&detectors->dns_udp),
                      event_get_fd(&detectors->dns_udp));
    event_del(&detectors->dns_udp);
    free(detectors);
}

struct frontend transparent_frontend(const struct listeners *listeners)
{
    return (struct frontend){.open = redirect_open, .close = redirect_close, .setting = listeners};
}
