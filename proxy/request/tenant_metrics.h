/* Counting each tenant's requests for /metrics. The counts are in shared memory, and are found by
 * the tenant's name. So they outlast a reload and a worker's death. */
#pragma once

#include "audit/record.h"
#include "request/context.h"

/* A request or tunnel has ended. `response_us` is 0 if no server answered. */
void tenant_metrics_add(struct worker_context *worker, const struct client_info *caller,
                        const struct audit_result *result, uint64_t response_us);

/* Forget the counts of tenants that are no longer served. */
void tenant_metrics_prune(struct worker_context *worker);
