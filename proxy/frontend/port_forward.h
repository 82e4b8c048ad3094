/* Carrying connections from a published port to the workload's loopback, as bare bytes. */
#pragma once

#include "frontend/frontend.h"
#include "net/forwarded_port.h"

/* Borrows `port` until it is opened. */
struct frontend port_forward_frontend(const struct forwarded_port *port);
