/* A run's forwarded ports: those that are published, and those of the host's localhost.
 *
 * For one of the host's, keymoat listens on that port of the workload's loopback. So every other
 * port stays inside, and the workload cannot bind this one, just as outside, where the host's
 * server has it. No port is forwarded both ways, or a connection could come back for ever. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/state.h"

/* The rule that is suggested for a port of the host's. */
#define PORTS_RULE "tcp://localhost:%u"

/* Whether the sandbox must supply sockets (netns/inside_sockets.h), now or later. */
bool ports_need_sockets(const struct supervisor *supervisor,
                        const struct forwarded_ports *published);

/* Before the loop starts: take `published`, and add the ports of localhost. They are all kept in
 * `supervisor->setup.ports`, which the caller closes. */
MUST_USE bool ports_open(struct supervisor *supervisor, const struct sandbox *sandbox,
                         struct forwarded_ports *published, struct error *error);

/* Before `policy` is put in force and the worker is updated: open the ports of localhost that it
 * adds. On failure nothing has changed. */
MUST_USE bool ports_follow_policy(struct supervisor *supervisor, const struct policy *policy,
                                  struct error *error);

/* In the loop: publish PORT or HOST_PORT:PORT, and describe it in `port`. The caller records it,
 * and then updates the worker. */
MUST_USE bool ports_publish(struct supervisor *supervisor, const char *text,
                            struct forwarded_port *port, struct error *error);
