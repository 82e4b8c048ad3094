/* When a worker that has been told to drain may stop. */
#pragma once

#include "request/context.h"

struct drain {
    struct worker_context *worker;
    struct event check;
    bool is_patient;     /* its clients are far away, and more may be on their way */
    uint64_t halfway_us; /* after this, a long answer that began might not end in time */
    bool was_quiet;      /* at the last check */
};

void drain_open(struct drain *drain, struct worker_context *worker);

/* Stop the loop once nothing is under way. A gateway passes how long it has, and then also waits
 * for requests that may be about to come. Any other passes 0. */
void drain_start(struct drain *drain, unsigned patience_ms);
void drain_close(struct drain *drain);
