/* A proxy that outlives its workloads: it reloads while it runs, and drains at the end. */
#pragma once

#include "supervisor/state.h"
#include "supervisor/takeover.h"
#include "supervisor/unit_load.h"

struct serve_options {
    const struct unit_source *source;
    const char *export_folder; /* or NULL */
    bool sealed;               /* never reload */
    unsigned drain_ms;
    struct takeover *takeover; /* by which the proxy port and the admin address were opened */
};

/* Serve the frontends in `supervisor->setup` until SIGTERM, SIGINT or a takeover, and drain. It may
 * close the proxy port's socket and the admin socket there. The caller seals the log. */
MUST_USE bool serve_until_stopped(struct supervisor *supervisor,
                                  const struct serve_options *options, struct error *error);
