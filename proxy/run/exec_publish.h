/* The two requests by which a live run's owner reaches into its sandbox: `keymoat publish` and
 * `keymoat exec`. Each is answered once it is on record. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/state.h"

struct exec_publish {
    struct supervisor *supervisor;
    struct sandbox *sandbox;
};

/* Add them to the control socket's table, which borrows `exec_publish`. */
void exec_publish_open(struct exec_publish *exec_publish, struct supervisor *supervisor,
                       struct sandbox *sandbox);
