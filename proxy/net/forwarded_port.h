/* A port that leads from one loopback to the other: from the host's to the workload's if it is
 * published, and the other way if the policy lists it on localhost. */
#pragma once

#include "base/address.h"

struct forwarded_port {
    int listener;
    uint16_t outer, inner;
    sa_family_t family;
    bool leads_out; /* the listener is inside */
};

struct forwarded_ports {
    struct forwarded_port *items;
    size_t count;
};

/* Take two unbound sockets, and make them listeners for `port` on 127.0.0.1 and, if it exists, on
 * ::1. Either both are added to `ports`, or errno is set. */
MUST_USE bool forwarded_ports_listen(struct forwarded_ports *ports, struct forwarded_port port,
                                     int v4, int v6);

/* Close and remove all but the first `count`. */
void forwarded_ports_truncate(struct forwarded_ports *ports, size_t count);
void forwarded_ports_close(struct forwarded_ports *ports);
