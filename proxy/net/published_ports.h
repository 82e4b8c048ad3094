/* Published ports: listeners outside, each leading to a port on the workload's loopback. */
#pragma once

#include "base/error.h"
#include "net/forwarded_port.h"

/* PORT or HOST_PORT:PORT. Sets only the two numbers. An error starts with `given_as`, which is the
 * option, key or command that took `text`. */
MUST_USE bool published_ports_parse(const char *given_as, const char *text,
                                    struct forwarded_port *port, struct error *error);

/* Listen as `text` says, unless `ports` has that already. */
MUST_USE bool published_ports_publish(struct forwarded_ports *ports, const char *given_as,
                                      const char *text, struct error *error);

/* For a server, which may be in a container itself: ADDRESS:PORT:INNER, or one of the forms above
 * for 127.0.0.1. A container may listen on any port. */
MUST_USE bool published_ports_publish_at(struct forwarded_ports *ports, const char *text,
                                         struct error *error);
