/* When a worker that has been told to drain may stop. */
#pragma once

#include "request/context.h"

struct drain {
    struct worker_context *worker;
    struct event check;
    bool is_patient; /* its clients are far away, and more may be on their way */
    bool was_quiet;  /* at the last check */
};

void drain_open(struct drain *drain, struct worker_context *worker);

/* Stop the loop once nothing is under way. Unless `patience_ms` is 0, a gateway also waits for
 * requests that may be about to come. */
void drain_start(struct drain *drain, unsigned patience_ms, bool is_gateway);
void drain_close(struct drain *drain);
