#include "frontend/admin.h"

#include "frontend/acceptor.h"
#include "frontend/metrics.h"
#include "http/h1_read.h"
#include "http/h1_write.h"

struct admin_conn {
    struct worker_context *worker;
    struct stream *stream;
    struct h1_reader reader;
};

static bool is_ready(const struct worker_context *worker)
{
    return !worker->draining && !worker->audit_batch.failing && worker->unready_frontends == 0 &&
           !worker_store_objection(&worker->store);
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
    metrics_write(body, worker, is_ready(worker));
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
