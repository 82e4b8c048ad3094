/* The process of `keymoat connect` that carries traffic. It holds a token and no other secret, so
 * it is one loop with no worker, and asks nothing of the kernel but sockets. */
#pragma once

#include "frontend/remote_client.h"

struct forwarder_options {
    const struct remote *remote;
    const struct tenant *tenant; /* this machine's */
    int listener;
    int admin; /* or -1, as it is once the forwarder has closed it */
    bool serves_any_user;
    unsigned drain_ms;

    /* If not 0, it serves until this process has ended, and no signal stops it: a command that is
     * told to stop may need the network to do so. */
    pid_t command;
};

/* Serve until SIGTERM or SIGINT, and then until no connection is left or `drain_ms` has passed. */
MUST_USE bool forwarder_serve(struct forwarder_options *options, struct error *error);
