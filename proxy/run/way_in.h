/* The two requests by which a live run's owner reaches into its sandbox: `keymoat publish` and
 * `keymoat exec`. Each is answered once it is on record. */
#pragma once

#include "sandbox/sandbox.h"
#include "supervisor/state.h"

struct way_in {
    struct supervisor *supervisor;
    struct sandbox *sandbox;
};

/* Add them to the control socket's table, which borrows `way_in`. */
void way_in_open(struct way_in *way_in, struct supervisor *supervisor, struct sandbox *sandbox);
