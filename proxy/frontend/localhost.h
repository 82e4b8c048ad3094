/* Connections to a port of the workload's loopback that leads to the host's. They are judged as
 * redirected ones are. */
#pragma once

#include "frontend/frontend.h"
#include "net/forwarded_port.h"

/* Borrows `port` until it is opened. */
struct frontend localhost_frontend(const struct forwarded_port *port);
