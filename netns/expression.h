/* The parts of an nftables rule. Each is added to the rule that is open in `batch`. */
#pragma once

#include "base/address.h"
#include "netns/netlink.h"

/* Conditions. A port is the destination's, and of an address only the first `count` bytes count. */
void expression_match_protocol(struct netlink *batch, uint8_t protocol);
void expression_match_port(struct netlink *batch, uint16_t port);
void expression_match_destination(struct netlink *batch, const struct address *address,
                                  size_t count);

/* Verdicts. A packet of another family than `address` goes on to the next rule. */
void expression_accept(struct netlink *batch);
void expression_reject(struct netlink *batch);
void expression_dnat(struct netlink *batch, const struct address *address, uint16_t port);
