#include "frontend/h1_client.h"

#include "conn/relay.h"
#include "conn/stream_leg.h"
#include "frontend/detect_protocol.h"
#include "frontend/proxy_port.h"
#include "request/exchange.h"

struct h1_client {
    struct stream_leg stream_leg;
    struct worker_context *worker;
    struct client_info caller;
    struct h1_reader reader;
    stream_handler *give_back; /* returns a stream that is only lent; otherwise NULL */
    void *give_back_arg;       /* the argument of `give_back` */
    bool has_connected;        /* it has sent CONNECT, and `caller` is now for that target */

    /* How far the current exchange has come. */
    struct progress {
        bool busy, faulted, request_ended, response_ended;
        bool chunked, runs_to_close, closes;
        bool answers_head, upgraded;
    } current;
};

static struct h1_client *of_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct h1_client, stream_leg.leg);
}

/* A client that has shut down its side may still be reading, or may have cancelled. It is served
 * for as long as the answer keeps coming. */
static void time_half_close(struct h1_client *client)
{
    if (client->stream_leg.stream->ended && client->current.request_ended)
        stream_set_deadline(client->stream_leg.stream, stream_is_full(client->stream_leg.stream)
                                                           ? CLIENT_IDLE_MS
                                                           : CLIENT_HALF_CLOSED_MS);
}

static void on_head(struct leg *leg, const struct http_head *head)
{
    struct h1_client *client = of_leg(leg);
    struct progress *current = &client->current;
    bool is_http10 = client->reader.is_http10;

    if (head->status < 200) {
        if (!is_http10)
            h1_write_response(stream_output(client->stream_leg.stream), head,
                              (struct h1_delivery){0});
        current->upgraded = head->status == 101;
        stream_wake(client->stream_leg.stream);
        return;
    }
    current->chunked = head->body == HTTP_BODY_STREAMED && !is_http10;
    current->runs_to_close = head->body == HTTP_BODY_STREAMED && is_http10;
    current->response_ended = head->body == HTTP_BODY_NONE;
    if (current->runs_to_close)
        stream_reset_on_close(client->stream_leg.stream);

    /* After a refusal, there is no telling whether the rest of the body will come. After a request
     * that made no sense, there is no trusting what follows it. */
    current->closes = !client->reader.keep_alive || current->runs_to_close || head->status == 400 ||
                      context_wants_reconnect(client->worker, &client->caller) ||
                      (!current->request_ended && head->status >= 300);
    h1_write_response(stream_output(client->stream_leg.stream), head,
                      (struct h1_delivery){.to_http10 = is_http10,
                                           .answers_head = current->answers_head,
                                           .closes = current->closes});
}

static void on_data(struct leg *leg, struct slice data)
{
    stream_leg_write_h1_data(leg, of_leg(leg)->current.chunked, data);
    time_half_close(of_leg(leg));
}

static void on_end(struct leg *leg, const struct http_fields *trailers)
{
    stream_leg_write_h1_end(leg, of_leg(leg)->current.chunked, trailers);
    of_leg(leg)->current.response_ended = true;
}

static const struct leg_ops ops = {
    on_head, on_data, on_end, stream_leg_has_room, stream_leg_resumed, stream_leg_closed,
};

static void relay_body(struct h1_client *client)
{
    struct stream *stream = client->stream_leg.stream;
    struct progress *current = &client->current;
    struct h1_piece piece;

    while (!current->request_ended && !current->faulted && client->stream_leg.leg.other &&
           leg_may_send(&client->stream_leg.leg)) {
        enum h1_event event = h1_read(&client->reader, &stream->in, stream->ended, &piece);

        if (event == H1_DATA) {
            leg_send_data(&client->stream_leg.leg, piece.data);
        } else if (event == H1_END) {
            current->request_ended = true;
            leg_send_end(&client->stream_leg.leg, &piece.trailers);
        } else if (event == H1_FAULT) {
            current->faulted = true;
            exchange_fail(&client->stream_leg.leg, &piece.fault);
        } else {
            break;
        }
    }
}

/* No other upgrade is passed on: h2c, for one, would carry requests that nobody judged. */
static bool asks_for_websocket(const struct h1_client *client, const struct http_head *head)
{
    return http_list_contains(head->upgrade, S("websocket")) && !client->reader.is_http10 &&
           slice_equal(head->method, S("GET")) && head->body == HTTP_BODY_NONE;
}

static void begin_exchange(struct h1_client *client, const struct client_info *caller,
                           enum h1_event event, struct h1_piece *piece)
{
    client->current = (struct progress){
        .busy = true,
        .faulted = event == H1_FAULT,
        .request_ended = event == H1_HEAD && piece->head.body == HTTP_BODY_NONE,
        .answers_head = slice_equal(piece->head.method, S("HEAD")),
    };
    piece->head.upgrade = asks_for_websocket(client, &piece->head) ? S("websocket") : S("");
    stream_set_deadline(client->stream_leg.stream, 0);
    exchange_begin(client->worker, &client->stream_leg.leg, caller, &piece->head,
                   event == H1_FAULT ? &piece->fault : NULL);
}

static void serve_as_proxy(struct h1_client *client, struct h1_piece *piece)
{
    struct client_info caller = client->caller;

    if (!proxy_port_find_target(&piece->head, &caller)) {
        piece->fault = *FAILURE(REASON_BAD_REQUEST, PROXY_PORT_BAD_TARGET);
        begin_exchange(client, &client->caller, H1_FAULT, piece);
    } else if (piece->head.scheme.len) {
        begin_exchange(client, &caller, H1_HEAD, piece);
    } else {
        caller.is_redirected = false; /* Proxies do not nest, or layers of TLS could pile up. */
        client->caller = caller;
        client->has_connected = true;
    }
}

static void read_request(struct h1_client *client)
{
    struct stream *stream = client->stream_leg.stream;
    struct h1_piece piece;
    enum h1_event event = h1_read(&client->reader, &stream->in, stream->ended, &piece);

    if (event == H1_HEAD && client->caller.is_redirected &&
        (piece.head.scheme.len || slice_equal(piece.head.method, S("CONNECT"))))
        serve_as_proxy(client, &piece);
    else if (event != H1_MORE)
        begin_exchange(client, &client->caller, event, &piece);
}

static void finish(struct h1_client *client)
{
    /* Where the close would mark the end of the body, only a reset can show that it was cut. */
    bool is_cut = client->current.runs_to_close && !client->current.response_ended;
    struct stream *stream = client->stream_leg.stream;
    bool is_stuck =
        stream->timed_out && !(stream->is_idle && (client->worker->draining || stream->retire_us));

    leg_part(&client->stream_leg.leg, NULL);
    (is_cut || is_stuck ? stream_cut : stream_close)(stream);
    free(client);
}

/* False if the connection has nothing more to do. */
static bool advance(struct h1_client *client)
{
    struct stream *stream = client->stream_leg.stream;
    struct progress *current = &client->current;

    relay_body(client);
    if (current->busy && !client->stream_leg.leg.other) {
        if (current->closes || !current->request_ended || !current->response_ended)
            return false;
        *current = (struct progress){.request_ended = true};
        stream_set_idle(stream);
    }
    if (stream_is_full(stream) || (!current->busy && client->give_back))
        return true;
    if (!current->busy)
        read_request(client);
    leg_resume(&client->stream_leg.leg);
    return current->busy || client->has_connected || !stream->ended;
}

static void pump(void *owner)
{
    struct h1_client *client = owner;
    struct stream *stream = client->stream_leg.stream;

    if (client->current.upgraded) {
        relay_take_over(stream, &client->stream_leg.leg, client->current.response_ended);
        free(client);
        return;
    }
    if (stream->error || stream->timed_out || !advance(client)) {
        finish(client);
        return;
    }
    if (client->has_connected) {
        stream_write(stream, S(PROXY_PORT_CONNECTED));
        detect_protocol_start(client->worker, stream, &client->caller);
        free(client);
        return;
    }
    if (!client->current.busy && client->give_back && !stream_is_full(stream)) {
        client->give_back(client->give_back_arg);
        free(client);
        return;
    }
    relay_body(client);
    time_half_close(client);
}

static struct h1_client *h1_client_new(struct worker_context *worker, struct stream *stream,
                                       const struct client_info *caller)
{
    struct h1_client *client = NEW(struct h1_client);

    client->stream_leg.leg.ops = &ops;
    client->worker = worker;
    client->stream_leg.stream = stream;
    client->caller = *caller;
    client->reader.is_proxy = caller->is_redirected;
    stream_adopt(stream, pump, client);
    return client;
}

void h1_client_start(struct worker_context *worker, struct stream *stream,
                     const struct client_info *caller)
{
    stream_set_deadline(h1_client_new(worker, stream, caller)->stream_leg.stream,
                        stream_idle_ms(stream));
}

void h1_client_serve_one(struct worker_context *worker, struct stream *stream,
                         const struct client_info *caller, const struct h1_single_request *single)
{
    struct h1_client *client = h1_client_new(worker, stream, caller);

    client->reader = *single->reader;
    client->give_back = single->give_back;
    client->give_back_arg = single->give_back_arg;
    begin_exchange(client, caller, H1_HEAD, single->request);
}
