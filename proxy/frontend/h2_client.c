#include "frontend/h2_client.h"

#include "conn/h2_session.h"
#include "request/exchange.h"

struct h2_client {
    struct h2_session session;
    struct worker_context *worker;
    struct client_info caller;
    bool is_going_away, has_notice;
};

static struct h2_client *of_session(struct h2_session *session)
{
    return CONTAINER_OF(session, struct h2_client, session);
}

static void send_response(struct h2_stream *stream, const struct http_head *head)
{
    nghttp2_session *nghttp2 = stream->session->nghttp2;
    CLEANUP(h2_encoded_free) struct h2_encoded block = {0};
    nghttp2_data_provider provider;
    int status;

    /* Flow control does not cover heads, so interim ones are dropped if the client lags. */
    if (http_is_interim(head) && nghttp2_session_get_outbound_queue_size(nghttp2) > H2_STREAMS_MAX)
        return;
    h2_encode(head, &block);
    if (http_is_interim(head))
        status = nghttp2_submit_headers(nghttp2, NGHTTP2_FLAG_NONE, stream->id, NULL, block.items,
                                        block.count, NULL);
    else
        status = nghttp2_submit_response(nghttp2, stream->id, block.items, block.count,
                                         h2_stream_begin_body(stream, head, &provider));
    if (status < 0)
        h2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
}

static void begin_exchange(struct h2_stream *stream, bool ends, const struct failure *known_fault)
{
    struct h2_client *client = of_session(stream->session);
    struct h2_decoded request;
    bool is_valid = h2_decode_request(&client->session.block, ends, &request);

    h2_stream_begin_receiving(stream, &request.head, ends);
    exchange_begin(client->worker, &stream->leg, &client->caller, &request.head,
                   is_valid ? known_fault : &request.fault);
}

/* Python's h2 fails a request if any GOAWAY comes before its answer, so the session ends once it
 * has no stream. One that is never so idle gets a GOAWAY that refuses no stream on its way. */
static void drain(struct h2_client *client)
{
    client->session.socket->retire_us = clock_us();
    if (client->has_notice || clock_us() < client->worker->drain_halfway_us)
        return;
    nghttp2_submit_shutdown_notice(client->session.nghttp2);
    client->has_notice = true;
}

/* nghttp2 opens streams until a GOAWAY has left. That will tell the client to send those again, so
 * they must not be begun; and a second GOAWAY may not take it back (RFC 9113 section 6.8). */
static void receive_request(struct h2_stream *stream, bool ends)
{
    struct h2_session *session = stream->session;
    struct h2_client *client = of_session(session);

    if (client->is_going_away)
        return;
    if (h2_stream_admit(stream))
        begin_exchange(stream, ends, NULL);
    if (client->worker->draining) {
        drain(client);
        return;
    }
    client->is_going_away = context_wants_reconnect(client->worker, &client->caller);
    if (client->is_going_away)
        nghttp2_submit_goaway(session->nghttp2, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_NO_ERROR,
                              NULL, 0);
}

/* The client gets only the reset. The exchange is begun so that the request is logged. */
static void reject_request(struct h2_stream *stream)
{
    begin_exchange(stream, false, FAILURE(REASON_BAD_REQUEST, "it breaks the rules of HTTP/2"));
}

static void on_closed(struct h2_session *session)
{
    free(of_session(session));
}

static const struct h2_role role = {
    .send_head = send_response,
    .receive_head = receive_request,
    .reject_head = reject_request,
    .closed = on_closed,
};

void h2_client_start(struct worker_context *worker, struct stream *socket,
                     const struct client_info *caller)
{
    struct h2_client *client = NEW(struct h2_client);

    client->worker = worker;
    client->caller = *caller;

    /* For the sake of Python's h2, the session has a while to retire between two requests. */
    uint64_t now_us = clock_us();

    if (caller->retire_us > now_us)
        client->caller.retire_us = now_us + (caller->retire_us - now_us) * (RETIRE_PARTS / 2);
    h2_session_start(&client->session, &role, socket, slice_hash(slice_of(caller->policy)));
}
