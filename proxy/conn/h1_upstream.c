#include "conn/h1_upstream.h"

#include <errno.h>

#include "conn/relay.h"
#include "conn/stream_leg.h"
#include "http/h1_read.h"
#include "net/client_cert.h"
#include "net/tcp_state.h"

struct h1_upstream {
    struct upstream pooled;
    struct stream_leg stream_leg;
    struct h1_reader reader;
    bool is_reused;

    /* How far the current exchange has come. */
    struct progress {
        bool busy, chunked, closes, request_ended, response_begun, response_ended;
        bool asks_upgrade, upgraded, has_failed;
        uint64_t offset; /* on the socket, where the request starts */
    } current;
};

static struct h1_upstream *of_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct h1_upstream, stream_leg.leg);
}

/* RFC 9112 sections 3.2.2 and 3.2.4. */
static void write_for_proxy(struct buf *out, struct http_head head, bool closes)
{
    AUTO_BUF struct buf url = {0};

    buf_add(&url, S("http://"));
    buf_add(&url, head.authority);
    if (!slice_equal(head.target, S("*")))
        buf_add(&url, head.target);
    head.target = buf_slice(&url);
    h1_write_request(out, &head, closes);
}

static void on_head(struct leg *leg, const struct http_head *head)
{
    struct h1_upstream *upstream = of_leg(leg);

    upstream->reader.answers_head = slice_equal(head->method, S("HEAD"));
    upstream->current.chunked = head->body == HTTP_BODY_STREAMED;
    upstream->current.closes = http_has_stray_body(head);
    upstream->current.request_ended = head->body == HTTP_BODY_NONE;
    upstream->current.asks_upgrade = head->upgrade.len > 0;
    if (upstream->pooled.is_to_proxy)
        write_for_proxy(stream_output(upstream->stream_leg.stream), *head,
                        upstream->current.closes);
    else
        h1_write_request(stream_output(upstream->stream_leg.stream), head,
                         upstream->current.closes);
}

/* A connection that has taken this much of a request was not stale. To go on keeping the body would
 * add a quarter to the cost of an upload. */
static void on_data(struct leg *leg, struct slice data)
{
    const struct h1_upstream *upstream = of_leg(leg);

    leg->is_committed =
        leg->is_committed || tcp_has_acknowledged(upstream->stream_leg.stream,
                                                  upstream->current.offset + HTTP_STALE_ACKED_MAX);
    stream_leg_write_h1_data(leg, upstream->current.chunked, data);
}

static void on_end(struct leg *leg, const struct http_fields *trailers)
{
    stream_leg_write_h1_end(leg, of_leg(leg)->current.chunked, trailers);
    of_leg(leg)->current.request_ended = true;
}

static const struct leg_ops ops = {
    on_head, on_data, on_end, stream_leg_has_room, stream_leg_resumed, stream_leg_closed,
};

/* A connection may have died in the pool, or be closed just as a request sets out on it. */
static bool may_be_stale(const struct h1_upstream *upstream)
{
    return upstream->is_reused && upstream->current.busy && !upstream->current.response_begun;
}

static void fail(struct h1_upstream *upstream, const char *detail)
{
    struct failure failure = {.reason = REASON_UPSTREAM_PROTOCOL, .detail = detail};

    if (may_be_stale(upstream))
        failure.retry = tcp_closed_before(upstream->stream_leg.stream, upstream->current.offset)
                            ? RETRY_ALWAYS
                            : RETRY_IF_IDEMPOTENT;
    upstream->current.has_failed = true;
    leg_part(&upstream->stream_leg.leg, &failure);
}

/* A server may think for as long as it likes, but its kernel acknowledges the request at once. */
static void check_link(struct h1_upstream *upstream)
{
    struct stream *stream = upstream->stream_leg.stream;

    stream_set_deadline(stream, 0);
    if (may_be_stale(upstream) && tcp_is_unanswered(stream, LINK_DEAD_MS / 2)) {
        stream_fail(stream, ETIMEDOUT);
        pool_evict_all(&upstream->pooled);
    }
}

static bool relay_head(struct h1_upstream *upstream, const struct http_head *head)
{
    struct progress *current = &upstream->current;

    if (head->status == 101 &&
        !(current->asks_upgrade && slice_equal_nocase(head->upgrade, S("websocket")))) {
        fail(upstream, "it switched to a protocol that was not asked for");
        return false;
    }
    current->upgraded = head->status == 101;
    current->response_ended = head->body == HTTP_BODY_NONE && head->status >= 200;
    leg_send_head(&upstream->stream_leg.leg, head);
    return !current->upgraded;
}

/* False if there is nothing more to do for now. */
static bool relay_piece(struct h1_upstream *upstream)
{
    struct stream *stream = upstream->stream_leg.stream;
    struct h1_piece piece;

    switch (h1_read(&upstream->reader, &stream->in, stream->ended && !stream->error, &piece)) {
    case H1_HEAD:
        return relay_head(upstream, &piece.head);
    case H1_DATA:
        leg_send_data(&upstream->stream_leg.leg, piece.data);
        return true;
    case H1_END:
        upstream->current.response_ended = true;
        leg_send_end(&upstream->stream_leg.leg, &piece.trailers);
        return true;
    case H1_FAULT:
        fail(upstream, piece.fault.detail);
        return false;
    case H1_MORE:
        break;
    }
    if (client_cert_complaint(stream->tls_error))
        fail(upstream, client_cert_complaint(stream->tls_error));
    else if (stream->ended)
        fail(upstream, stream->error ? strerror(stream->error) : "it closed the connection");
    return false;
}

static void relay(struct h1_upstream *upstream)
{
    struct stream *stream = upstream->stream_leg.stream;

    upstream->current.response_begun |= buf_len(&stream->in) > 0;
    if (stream->timed_out)
        check_link(upstream);
    while (upstream->stream_leg.leg.other && !upstream->current.response_ended &&
           leg_may_send(&upstream->stream_leg.leg) && relay_piece(upstream))
        continue;
    if (upstream->current.response_ended && stream->ended)
        leg_part(&upstream->stream_leg.leg, NULL);
    if (!stream_is_full(stream))
        leg_resume(&upstream->stream_leg.leg);
}

static void release(struct h1_upstream *upstream)
{
    pool_forget(&upstream->pooled);
    free(upstream);
}

static void pump(void *owner)
{
    struct h1_upstream *upstream = owner;
    struct stream *stream = upstream->stream_leg.stream;

    if (upstream->stream_leg.leg.other)
        relay(upstream);
    if (upstream->current.upgraded) {
        relay_take_over(stream, &upstream->stream_leg.leg, false);
        release(upstream);
        return;
    }
    if (upstream->stream_leg.leg.other)
        return;

    /* If the client gave up on a dead connection, its next try must not get another. */
    if (may_be_stale(upstream) && !upstream->current.has_failed)
        pool_evict_origin(&upstream->pooled);

    bool is_whole = !upstream->current.busy ||
                    (upstream->current.request_ended && upstream->current.response_ended);
    bool has_expired = stream->timed_out && !upstream->current.busy;
    bool is_quiet = !stream->ended && !stream->broken && !has_expired && !buf_len(&stream->in);
    bool stays_open = upstream->reader.keep_alive && !upstream->current.closes;

    if (is_whole && is_quiet && stays_open && !upstream->pooled.is_evicted) {
        pool_offer(&upstream->pooled);
        if (upstream->current.busy || !upstream->is_reused)
            stream_set_deadline(stream, POOL_IDLE_MS);
        upstream->current = (struct progress){0};
        upstream->is_reused = true;
        return;
    }
    (is_whole ? stream_close : stream_abort)(stream);
    release(upstream);
}

static struct leg *open_leg(struct upstream *pooled)
{
    struct h1_upstream *upstream = CONTAINER_OF(pooled, struct h1_upstream, pooled);

    pool_withdraw(pooled);
    upstream->stream_leg.leg.is_committed = !upstream->is_reused;
    upstream->current.busy = true;
    upstream->current.offset = tcp_sent(upstream->stream_leg.stream);
    stream_set_deadline(upstream->stream_leg.stream, upstream->is_reused ? LINK_DEAD_MS : 0);
    return &upstream->stream_leg.leg;
}

struct upstream *h1_upstream_new(struct stream *stream)
{
    struct h1_upstream *upstream = NEW(struct h1_upstream);

    upstream->pooled.open = open_leg;
    upstream->stream_leg.leg.ops = &ops;
    upstream->stream_leg.stream = stream;
    upstream->reader = (struct h1_reader){.reads_responses = true, .keep_alive = true};
    stream_adopt(stream, pump, upstream);
    return &upstream->pooled;
}
