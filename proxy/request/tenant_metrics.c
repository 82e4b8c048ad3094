#include "request/tenant_metrics.h"

void tenant_metrics_add(struct worker_context *worker, const struct client_info *caller,
                        const struct audit_result *result, uint64_t response_us)
{
    struct active_tenant *active =
        worker->has_metrics ? active_tenants_find(&worker->tenants, caller->policy) : NULL;

    if (active && !active->has_sought_counters) {
        active->counters = counters_of_tenant(worker->counters, active->name);
        active->has_sought_counters = true;
    }
    if (!active || !active->counters)
        return;

    struct tenant_counters *counters = active->counters;

    counters->by_reason[result->reason]++;
    counters->bytes_up += result->bytes_up;
    counters->bytes_down += result->bytes_down;
    if (response_us) {
        histogram_add(&counters->response, response_us);
        histogram_add(&counters->duration, result->duration_us);
    }
}

/* Those that found no room may now look again. */
void tenant_metrics_prune(struct worker_context *worker)
{
    struct counters *counters = worker->counters;

    if (!worker->has_metrics)
        return;
    for (struct tenant_counters *each = counters->tenants;
         each < counters->tenants + COUNT_OF(counters->tenants); each++) {
        if (!each->is_used)
            continue;
        each->name[sizeof(each->name) - 1] = '\0';
        each->is_used = active_tenants_find(&worker->tenants, each->name) != NULL;
    }
    for (struct hash_table_entry *link = worker->tenants.current.oldest; link; link = link->newer) {
        struct active_tenant *active = CONTAINER_OF(link, struct active_tenant, entry);

        active->has_sought_counters = active->counters != NULL;
    }
}
