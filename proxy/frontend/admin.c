#include "config.h"

#include "frontend/admin.h"

#include <inttypes.h>

#include "frontend/acceptor.h"
#include "http/h1_read.h"
#include "http/h1_write.h"
#include "request/transaction.h"

struct admin_conn {
    struct worker_context *worker;
    struct stream *stream;
    struct h1_reader reader;
};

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

static bool is_ready(const struct worker_context *worker)
{
    return !worker->draining && !worker->audit_batch.failing && worker->unready_frontends == 0;
}

/* In Prometheus's text format. */
static void add_metrics(struct buf *out, const struct worker_context *worker)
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
        if (reason != REASON_BODY_TOO_LARGE) /* It has the same name as another reason. */
            add_sample(
                out, "refusals_total", "reason", reason_info(reason)->name,
                counters->by_reason[reason] +
                    (reason == REASON_TOO_LARGE ? counters->by_reason[REASON_BODY_TOO_LARGE] : 0));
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
    add_gauge(out, "ready", "1 if /readyz answers 200.", is_ready(worker));
}

static unsigned answer(const struct worker_context *worker, const struct http_head *request,
                       struct buf *body)
{
    struct slice path = http_target_path(request->target);

    if (!slice_equal(request->method, S("GET")) && !slice_equal(request->method, S("HEAD")))
        return 405;
    if (slice_equal(path, S("/healthz")))
        return 200;
    if (slice_equal(path, S("/readyz")))
        return is_ready(worker) ? 200 : 503;
    if (!slice_equal(path, S("/metrics")))
        return 404;
    add_metrics(body, worker);
    return 200;
}

static void respond(struct admin_conn *admin_conn, const struct http_head *request)
{
    AUTO_BUF struct buf body = {0};
    struct http_field type = {.name = S("Content-Type"), .value = S("text/plain; version=0.0.4")};
    struct http_head head = {.fields = {&type, 1}, .body = HTTP_BODY_SIZED};

    head.status = request ? answer(admin_conn->worker, request, &body) : 400;
    head.phrase = http_status_phrase(head.status);
    if (!buf_len(&body))
        buf_format(&body, "%.*s\n", SLICE_ARG(head.phrase));
    head.length = buf_len(&body);
    h1_write_response(stream_output(admin_conn->stream), &head,
                      (struct h1_delivery){.closes = true});
    if (!request || !slice_equal(request->method, S("HEAD")))
        stream_write(admin_conn->stream, buf_slice(&body));
}

static void pump(void *owner)
{
    struct admin_conn *admin_conn = owner;
    struct stream *stream = admin_conn->stream;
    struct h1_piece piece;
    enum h1_event event = h1_read(&admin_conn->reader, &stream->in, stream->ended, &piece);

    if (event != H1_MORE)
        respond(admin_conn, event == H1_HEAD ? &piece.head : NULL);
    else if (!stream->ended && !stream->timed_out)
        return;
    stream_close(stream);
    free(admin_conn);
}

static void admit(struct acceptor *acceptor, struct stream *stream)
{
    struct admin_conn *admin_conn = NEW(struct admin_conn);

    *admin_conn = (struct admin_conn){.worker = acceptor->worker, .stream = stream};
    stream_adopt(stream, pump, admin_conn);
    stream_set_deadline(stream, ADMIN_REQUEST_MS);
}

static void *admin_open(struct worker_context *worker, const void *listener)
{
    struct acceptor *acceptor = NEW(struct acceptor);

    acceptor_open(acceptor, worker, *(const int *)listener, admit);

    /* Counted apart, so that a proxy that is full of clients can still say so. */
    acceptor->open_count = &worker->admin_count;
    acceptor->limit = ADMIN_CLIENTS_MAX;
    return acceptor;
}

static void admin_close(void *opened)
{
    acceptor_finish(opened);
    free(opened);
}

struct frontend admin_frontend(const int *listener)
{
    return (struct frontend){admin_open, admin_close, listener, .last_stage = STAGE_CLOSED};
}
