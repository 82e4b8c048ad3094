/* The server's side of publishing a port through a gate. The server listens in its own network, and
 * the gate supplies sockets from the workload's, as a sandbox's init does (netns/inside_sockets.h).
 * So the workload's network still has no interface but lo. */
#pragma once

#include "worker/setup.h"

/* Listen for each --publish in `texts`, and put the ports and their queue in `setup`. */
MUST_USE bool gate_ports_open(struct worker_setup *setup, const struct strings *texts,
                              struct error *error);

/* Have the gate at the other end of `channel` keep the queue full. Never waits. Sets errno. */
MUST_USE bool gate_ports_ask(int channel, const struct worker_setup *setup);

void gate_ports_close(struct worker_setup *setup);
