#include "net/tcp_state.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netinet/in.h>

static const struct stream *socket_of(const struct stream *stream)
{
    while (stream->transport)
        stream = stream->transport;
    return stream;
}

/* Zeroed, if the kernel does not say. */
static struct tcp_info info_of(const struct stream *stream)
{
    struct tcp_info info = {0};

    getsockopt(socket_of(stream)->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    return info;
}

uint64_t tcp_sent(const struct stream *stream)
{
    return socket_of(stream)->sent;
}

/* The kernel counts our SYN as a byte. */
bool tcp_has_acknowledged(const struct stream *stream, uint64_t offset)
{
    return tcp_sent(stream) > offset && info_of(stream).tcpi_bytes_acked > offset + 1;
}

/* A FIN acknowledges all that its sender has received. A reset proves nothing, but EPIPE is one
 * that came after a FIN. */
bool tcp_closed_before(const struct stream *stream, uint64_t offset)
{
    if (!stream->ended || (stream->error && stream->error != EPIPE))
        return false;

    uint64_t acknowledged = info_of(stream).tcpi_bytes_acked;

    return acknowledged > 0 && acknowledged - 1 <= offset;
}

bool tcp_closed_after_all(const struct stream *stream)
{
    return stream->ended && !stream->error && tcp_sent(stream) > 0 &&
           info_of(stream).tcpi_bytes_acked >= tcp_sent(stream);
}

/* A peer whose window is closed is probed ever more rarely, and answers each time. */
bool tcp_is_unanswered(const struct stream *stream, unsigned milliseconds)
{
    struct tcp_info info = info_of(stream);

    return info.tcpi_last_ack_recv >= milliseconds &&
           (info.tcpi_retransmits > 0 || info.tcpi_probes > 1);
}
