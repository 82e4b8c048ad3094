/* Each answer now closes its connection, which loses nothing. Closing an idle one may cross a
 * request, so that is put off for as long as possible, and never follows an answer closely. */
#include "worker/drain.h"

#include "net/stream.h"

static bool was_within(uint64_t then_us, unsigned milliseconds)
{
    return then_us && clock_us() - then_us < milliseconds * UINT64_C(1000);
}

static bool has_open_client(const struct worker_context *worker)
{
    const struct stream *stream;

    LIST_FOREACH (stream, &worker->loop.streams, link)
        if (stream->open_count == &worker->client_count && !stream->finishing)
            return true;
    return false;
}

/* It also closes the idle connections whose time has come. */
static bool expects_requests(const struct drain *drain)
{
    struct worker_context *worker = drain->worker;
    bool is_busy = !LIST_EMPTY(&worker->transactions) ||
                   was_within(worker->last_result_us, DRAIN_QUIET_MS) ||
                   was_within(worker->last_accept_us, DRAIN_QUIET_MS);

    if (!is_busy || clock_us() > worker->drain_halfway_us)
        streams_expire_idle(&worker->loop, DRAIN_QUIET_MS);

    /* One that is neither idle nor in use is still shaking hands. */
    return is_busy ||
           (was_within(worker->last_accept_us, DRAIN_LISTEN_MS) && has_open_client(worker));
}

/* It must be quiet twice running: an HTTP/2 stream may have had an empty socket only because its
 * window was closed. */
static void check(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct drain *drain = argument;
    struct worker_context *worker = drain->worker;
    bool is_quiet = !(drain->is_patient && expects_requests(drain)) &&
                    LIST_EMPTY(&worker->transactions) && streams_are_flushed(&worker->loop);

    worker->loop.stopping |= is_quiet && drain->was_quiet;
    drain->was_quiet = is_quiet;
    timer_start(&drain->check, DRAIN_CHECK_MS);
}

void drain_open(struct drain *drain, struct worker_context *worker)
{
    drain->worker = worker;
    evtimer_assign(&drain->check, worker->loop.events, check, drain);
}

void drain_start(struct drain *drain, unsigned patience_ms, bool is_gateway)
{
    drain->worker->draining = true;
    drain->is_patient = is_gateway && patience_ms > 0;
    drain->worker->drain_halfway_us = clock_us() + patience_ms * UINT64_C(1000) / 2;
    timer_start(&drain->check, DRAIN_CHECK_MS);
}

void drain_close(struct drain *drain)
{
    event_del(&drain->check);
}
