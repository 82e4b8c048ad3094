#include "config.h"

#include "frontend/metrics.h"

#include <inttypes.h>

#include "base/escape.h"
#include "request/transaction.h"

static void add_heading(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_format(out, "# HELP keymoat_%s %s\n# TYPE keymoat_%s %s\n", name, help, name, type);
}

static void add_sample(struct buf *out, const char *name, const char *label, const char *value,
                       uint64_t count)
{
    buf_format(out, "keymoat_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, value, count);
}

static void add_gauge(struct buf *out, const char *name, const char *help, size_t value)
{
    add_heading(out, name, "gauge", help);
    buf_format(out, "keymoat_%s %zu\n", name, value);
}

/* Two reasons have one name, and are both counted under the first. */
static uint64_t count_by_name(const uint64_t *by_reason, enum reason reason)
{
    if (reason == REASON_BODY_TOO_LARGE)
        return 0;
    return by_reason[reason] + (reason == REASON_TOO_LARGE ? by_reason[REASON_BODY_TOO_LARGE] : 0);
}

/* In what follows, `series` is a sample's start: a metric's name and the tenant's label. */

static void add_labelled(struct buf *out, const char *series, const char *label, const char *value,
                         uint64_t count)
{
    buf_format(out, "%s,%s=\"%s\"} %" PRIu64 "\n", series, label, value, count);
}

/* For free(). A name is printable ASCII, and there JSON's quoting is Prometheus's. */
static char *series_of(const char *name, const char *suffix, const struct tenant_counters *tenant)
{
    AUTO_BUF struct buf quoted = {0};

    escape_json(&quoted, (struct slice){tenant->name, strnlen(tenant->name, sizeof(tenant->name))});
    return mem_format("keymoat_%s%s{policy=%s", name, suffix, buf_string(&quoted));
}

static void add_outcomes(struct buf *out, const char *name, const struct tenant_counters *tenant)
{
    AUTO_FREE char *series = series_of(name, "", tenant);
    uint64_t denied = 0, failed = 0;

    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        *(reason_is_denial(reason) ? &denied : &failed) += tenant->by_reason[reason];
    add_labelled(out, series, "outcome", "allowed", tenant->by_reason[REASON_NONE]);
    add_labelled(out, series, "outcome", "denied", denied);
    add_labelled(out, series, "outcome", "failed", failed);
}

static void add_refusals(struct buf *out, const char *name, const struct tenant_counters *tenant)
{
    AUTO_FREE char *series = series_of(name, "", tenant);

    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (count_by_name(tenant->by_reason, reason))
            add_labelled(out, series, "reason", reason_info(reason)->name,
                         count_by_name(tenant->by_reason, reason));
}

static void add_bytes(struct buf *out, const char *name, const struct tenant_counters *tenant)
{
    AUTO_FREE char *series = series_of(name, "", tenant);

    add_labelled(out, series, "direction", "up", tenant->bytes_up);
    add_labelled(out, series, "direction", "down", tenant->bytes_down);
}

static void add_histogram(struct buf *out, const char *name, const struct tenant_counters *tenant,
                          const struct histogram *histogram)
{
    AUTO_FREE char *bucket = series_of(name, "_bucket", tenant);
    AUTO_FREE char *sum = series_of(name, "_sum", tenant);
    AUTO_FREE char *count = series_of(name, "_count", tenant);
    uint64_t total = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        total += histogram->counts[i];
        add_labelled(out, bucket, "le", histogram_bounds[i].seconds, total);
    }
    buf_format(out, "%s} %" PRIu64 ".%06" PRIu64 "\n%s} %" PRIu64 "\n", sum,
               histogram->sum_us / 1000000, histogram->sum_us % 1000000, count, total);
}

static void add_response(struct buf *out, const char *name, const struct tenant_counters *tenant)
{
    add_histogram(out, name, tenant, &tenant->response);
}

static void add_duration(struct buf *out, const char *name, const struct tenant_counters *tenant)
{
    add_histogram(out, name, tenant, &tenant->duration);
}

/* They have names of their own, so that a sum over any of the others counts nothing twice. */
static void add_tenants(struct buf *out, const struct counters *counters)
{
    static const struct family {
        const char *name, *type, *help;
        void (*add)(struct buf *out, const char *name, const struct tenant_counters *tenant);
    } families[] = {
        {"tenant_requests_total", "counter", "Requests and tunnels that have ended.", add_outcomes},
        {"tenant_refusals_total", "counter", "Denials and failures.", add_refusals},
        {"tenant_body_bytes_total", "counter", "Bytes in bodies and tunnels that have ended.",
         add_bytes},
        {"tenant_response_seconds", "histogram", "From a request to the head of its answer.",
         add_response},
        {"tenant_duration_seconds", "histogram", "From a request to the end of its answer.",
         add_duration},
    };

    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        add_heading(out, family->name, family->type, family->help);
        for (size_t i = 0; i < COUNT_OF(counters->tenants); i++)
            if (counters->tenants[i].is_used)
                family->add(out, family->name, &counters->tenants[i]);
    }
}

static void add_store_metrics(struct buf *out, const struct worker_store *store)
{
    add_gauge(out, "store_up", "0 while the store does not answer as it should.",
              !store->problem.text[0]);
    add_heading(out, "store_losses_total", "counter", "Times that the store had lost its data.");
    buf_format(out, "keymoat_store_losses_total %" PRIu64 "\n", store->losses);
    add_gauge(out, "revocations", "Entries of 'keymoat revoke' that are known.",
              store->revocations.table.count);
}

void metrics_write(struct buf *out, const struct worker_context *worker, bool is_ready)
{
    const struct counters *counters = worker->counters;
    const struct transaction *transaction;
    size_t active = 0;

    add_heading(out, "build_info", "gauge", "The version that is running.");
    add_sample(out, "build_info", "version", PACKAGE_VERSION, 1);
    add_heading(out, "requests_total", "counter", "Requests and tunnels that have ended.");
    add_sample(out, "requests_total", "outcome", "allowed", counters->allowed);
    add_sample(out, "requests_total", "outcome", "denied", counters->denied);
    add_sample(out, "requests_total", "outcome", "failed", counters->failed);
    add_heading(out, "refusals_total", "counter", "Denials and failures.");
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (reason != REASON_BODY_TOO_LARGE)
            add_sample(out, "refusals_total", "reason", reason_info(reason)->name,
                       count_by_name(counters->by_reason, reason));
    add_heading(out, "cuts_total", "counter", "Requests and tunnels that ended incomplete.");
    for (enum cut_by cut = CUT_BY_NONE + 1; cut < CUT_BY_COUNT; cut++)
        add_sample(out, "cuts_total", "by", cut_name(cut), counters->by_cut[cut]);
    add_heading(out, "body_bytes_total", "counter", "Bytes in bodies and tunnels that have ended.");
    add_sample(out, "body_bytes_total", "direction", "up", counters->bytes_up);
    add_sample(out, "body_bytes_total", "direction", "down", counters->bytes_down);
    add_heading(out, "reloads_total", "counter", "Attempts to reload the policy.");
    add_sample(out, "reloads_total", "result", "ok", counters->reloads);
    add_sample(out, "reloads_total", "result", "failed", counters->failed_reloads);
    add_heading(out, "workers_lost_total", "counter", "Workers that died and were replaced.");
    buf_format(out, "keymoat_workers_lost_total %" PRIu64 "\n", counters->lost_workers);

    LIST_FOREACH (transaction, &worker->transactions, link)
        active++;
    add_gauge(out, "requests_active", "Requests and tunnels under way.", active);
    add_gauge(out, "client_connections", "Connections from clients.", worker->client_count);
    add_store_metrics(out, &worker->store);
    add_gauge(out, "ready", "1 if /readyz answers 200.", is_ready);
    add_tenants(out, worker->counters);
}
