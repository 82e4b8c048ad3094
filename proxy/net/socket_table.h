/* Which user is at the other end of a TCP connection on loopback, by /proc/net/tcp. That is slower
 * than peer_user.h, but needs no netlink, which gVisor and many sandboxes' filters do not give. */
#pragma once

#include "base/address.h"
#include "base/buf.h"
#include "base/error.h"

/* One end of a socket, as the table shows it. */
void socket_table_add_end(struct buf *out, const struct address *address, uint16_t port);

/* Whether the table can be read, and shows `listener` to be this user's and nobody else's. */
MUST_USE bool socket_table_check(int listener, struct error *error);

/* Whether the other end of `connection` is open, and belongs to this process's user. */
MUST_USE bool socket_table_peer_is_own(int connection);
