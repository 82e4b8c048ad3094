/* Seeing which connections to the sandbox's loopback are refused, without changing how they fail.
 * A raw socket is given a copy of each TCP packet to its address, and a filter keeps only the reset
 * that answers a SYN. Redirected traffic has other addresses, and so costs nothing more. */
#pragma once

#include "base/address.h"

/* In init, with CAP_NET_RAW. -1 if the kernel has no such socket. */
MUST_USE int refusals_open(sa_family_t family);

/* Attach the filter. Compiling it takes a moment, so it is left until the command has started. */
MUST_USE bool refusals_filter(int fd, sa_family_t family);

/* Read one packet, or return false. `*port` is the port that refused, or 0 for any other packet. */
MUST_USE bool refusals_take(int fd, sa_family_t family, uint16_t *port);
