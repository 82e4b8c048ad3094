/* Node's fetch heeds the proxy variables only from versions 22.21 and 24. For older ones there is a
 * module to preload. That stops some programs, as ca/trust.h says, so it is named only at need. */
#pragma once

#include "base/error.h"

#define NODE_PROXY_PRELOAD "node-proxy.cjs"

MUST_USE bool node_proxy_write(const char *folder, struct error *error);

/* Add it to this process's NODE_OPTIONS, if the `node` on its PATH needs it. */
void node_proxy_apply(const char *folder);
