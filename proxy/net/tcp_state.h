/* What the kernel knows of the other end of a stream's socket. */
#pragma once

#include "net/stream.h"

/* How many bytes the socket has been given. What is written from now on lies past this offset. */
uint64_t tcp_sent(const struct stream *stream);

/* Whether the peer's kernel has received more than `offset` bytes. */
bool tcp_has_acknowledged(const struct stream *stream, uint64_t offset);

/* Whether the peer hung up before anything past `offset` had reached it. */
bool tcp_closed_before(const struct stream *stream, uint64_t offset);

/* Whether the peer read all that was sent, and then hung up. One that exits with some of it unread
 * resets the connection, and one that has exited acknowledges nothing. */
bool tcp_closed_after_all(const struct stream *stream);

/* Whether no packet at all has come for so long, although the kernel is asking for one. */
bool tcp_is_unanswered(const struct stream *stream, unsigned milliseconds);
