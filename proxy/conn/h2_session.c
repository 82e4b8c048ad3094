#include "conn/h2_session.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <sys/param.h>

#include "base/allocators.h"
#include "base/mem.h"
#include "net/client_cert.h"
#include "net/tcp_state.h"

enum {
    FRAME_HEADER_SIZE = 9
};

static struct slice bytes_of(const uint8_t *bytes, size_t count)
{
    return (struct slice){(const char *)bytes, count};
}

static struct h2_stream *stream_of(nghttp2_session *nghttp2, int32_t id)
{
    return nghttp2_session_get_stream_user_data(nghttp2, id);
}

static int on_begin_headers(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;

    h2_block_free(&session->block);
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        struct h2_stream *stream = h2_stream_new(session);

        stream->id = frame->hd.stream_id;
        nghttp2_session_set_stream_user_data(nghttp2, stream->id, stream);
    }
    return 0;
}

/* A head that is too large is read to its end, so that it can be answered. Past H2_BLOCK_MAX, the
 * connection is closed. */
static int on_header(nghttp2_session *nghttp2, UNUSED const nghttp2_frame *frame,
                     const uint8_t *name, size_t name_len, const uint8_t *value, size_t value_len,
                     UNUSED uint8_t flags, void *argument)
{
    struct h2_session *session = argument;

    h2_block_add(&session->block, bytes_of(name, name_len), bytes_of(value, value_len));
    if (session->block.size > H2_BLOCK_MAX)
        nghttp2_session_terminate_session(nghttp2, NGHTTP2_ENHANCE_YOUR_CALM);
    return 0;
}

/* Without this, nghttp2 may drop such a field and carry on. */
static int on_invalid_header(nghttp2_session *nghttp2, const nghttp2_frame *frame,
                             const uint8_t *name, size_t name_len, const uint8_t *value,
                             size_t value_len, uint8_t flags, void *argument)
{
    if (!http_is_token(bytes_of(name, name_len)) ||
        !http_is_field_value(bytes_of(value, value_len)))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    /* Its only fault is blanks at an end. */
    return on_header(nghttp2, frame, name, name_len, value, value_len, flags, argument);
}

static void receive_block(struct h2_session *session, struct h2_stream *stream, bool ends)
{
    struct h2_decoded trailers;

    if (!stream->in.begun) {
        session->role->receive_head(stream, ends);
    } else if (h2_decode_trailers(&session->block, &trailers)) {
        h2_stream_receive_end(stream, &trailers.head.fields);
    } else {
        stream->failure =
            (struct failure){.reason = REASON_UPSTREAM_PROTOCOL, .detail = trailers.fault.detail};
        h2_stream_reset(stream, NGHTTP2_PROTOCOL_ERROR);
    }
    h2_block_free(&session->block);
}

static void receive_settings(struct h2_session *session, bool is_answer)
{
    if (is_answer) {
        session->round_trip_us = MAX(session->heard_us - session->probed_us, H2_ROUND_TRIP_MIN_US);
        session->probed_us = 0;
    }
    session->has_settings = true;
}

static int on_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;
    struct h2_stream *stream = stream_of(nghttp2, frame->hd.stream_id);
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

    if (frame->hd.type == NGHTTP2_SETTINGS)
        receive_settings(session, frame->hd.flags & NGHTTP2_FLAG_ACK);
    if (frame->hd.type == NGHTTP2_GOAWAY)
        session->wants_http11 |= frame->goaway.error_code == NGHTTP2_HTTP_1_1_REQUIRED;
    if (!stream)
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS)
        receive_block(session, stream, ends);
    else if (frame->hd.type == NGHTTP2_DATA && ends)
        h2_stream_receive_end(stream, NO_TRAILERS);
    else if (frame->hd.type == NGHTTP2_RST_STREAM && ++session->resets > H2_RESETS_MAX)
        nghttp2_session_terminate_session(nghttp2, NGHTTP2_ENHANCE_YOUR_CALM);
    return 0;
}

static int on_invalid_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, UNUSED int error,
                            void *argument)
{
    struct h2_session *session = argument;
    struct h2_stream *stream = stream_of(nghttp2, frame->hd.stream_id);

    if (stream && frame->hd.type == NGHTTP2_HEADERS && !stream->in.begun &&
        session->role->reject_head)
        session->role->reject_head(stream);
    return 0;
}

/* The connection's window reopens at once. It is each stream's own that holds its sender back. */
static int on_data(nghttp2_session *nghttp2, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
                   size_t count, UNUSED void *argument)
{
    struct h2_stream *stream = stream_of(nghttp2, id);

    nghttp2_session_consume_connection(nghttp2, count);
    if (stream)
        h2_stream_receive(stream, bytes_of(data, count));
    return 0;
}

static int on_stream_close(nghttp2_session *nghttp2, int32_t id, uint32_t code, void *argument)
{
    struct h2_session *session = argument;
    struct h2_stream *stream = stream_of(nghttp2, id);
    bool is_unprocessed = code == NGHTTP2_REFUSED_STREAM || code == NGHTTP2_HTTP_1_1_REQUIRED;

    session->is_reused = true;
    session->wants_http11 |= code == NGHTTP2_HTTP_1_1_REQUIRED;
    if (stream)
        h2_stream_close(stream, code ? nghttp2_http2_strerror(code) : "it ended the stream early",
                        is_unprocessed ? RETRY_ALWAYS : RETRY_NEVER);
    return 0;
}

static int on_frame_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;
    struct h2_stream *stream = stream_of(nghttp2, frame->hd.stream_id);

    if (frame->hd.type == NGHTTP2_HEADERS && session->resets)
        session->resets--;
    if (stream && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA))
        stream->out.delivered = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    return 0;
}

/* The stream would otherwise stay open, with its peer waiting for a head that will never come. */
static int on_frame_not_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, int error,
                             UNUSED void *argument)
{
    struct h2_stream *stream = stream_of(nghttp2, frame->hd.stream_id);

    if (stream && frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST &&
        error == NGHTTP2_ERR_FRAME_SIZE_ERROR)
        h2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
    return 0;
}

/* A session that is closing writes even to a full socket, since there is no later chance to send
 * its GOAWAY. */
static bool must_wait(const struct h2_session *session)
{
    return stream_is_full(session->socket) && !session->is_finishing;
}

static ssize_t send_bytes(UNUSED nghttp2_session *nghttp2, const uint8_t *bytes, size_t count,
                          UNUSED int flags, void *argument)
{
    struct h2_session *session = argument;

    if (must_wait(session))
        return NGHTTP2_ERR_WOULDBLOCK;
    stream_write(session->socket, bytes_of(bytes, count));
    return (ssize_t)count;
}

static int send_data(UNUSED nghttp2_session *nghttp2, UNUSED nghttp2_frame *frame,
                     const uint8_t *header, size_t count, nghttp2_data_source *source,
                     void *argument)
{
    struct h2_session *session = argument;

    if (must_wait(session))
        return NGHTTP2_ERR_WOULDBLOCK;
    stream_write(session->socket, bytes_of(header, FRAME_HEADER_SIZE));
    h2_stream_write(source->ptr, session->socket, count);
    return 0;
}

static const char *cause_of_end(const struct stream *socket)
{
    if (client_cert_complaint(socket->tls_error))
        return client_cert_complaint(socket->tls_error);
    if (socket->error == ETIMEDOUT)
        return strerror(ETIMEDOUT);
    return socket->ended ? "it closed the connection" : "it broke the rules of HTTP/2";
}

/* A server may close an idle connection just as a request sets out on it. */
static enum retry retry_after_end(const struct h2_stream *stream)
{
    if (!stream->session->is_reused || !stream->is_upstream)
        return RETRY_NEVER;
    return tcp_closed_before(stream->session->socket, stream->offset) ? RETRY_ALWAYS
                                                                      : RETRY_IF_IDEMPOTENT;
}

static void finish(struct h2_session *session)
{
    struct stream *socket = session->socket;

    session->is_finishing = true;
    nghttp2_session_terminate_session(session->nghttp2, NGHTTP2_NO_ERROR);
    nghttp2_session_send(session->nghttp2);
    nghttp2_session_del(session->nghttp2);
    for (struct h2_stream *stream; (stream = LIST_FIRST(&session->streams));)
        h2_stream_close(stream, cause_of_end(socket), retry_after_end(stream));
    h2_block_free(&session->block);
    (socket->error == ETIMEDOUT ? stream_abort : stream_close)(socket);
    session->role->closed(session);
}

/* nghttp2 answers most breaches itself. What it leaves to us is a bad preface, or a flood. Nor does
 * it count the resets that it owes to a peer who keeps provoking them and never reads. */
static bool take_input(struct h2_session *session)
{
    struct slice input = buf_slice(&session->socket->in);
    ssize_t status = 0;

    if (input.len) {
        session->heard_us = clock_us();
        session->is_awaited = false;
        status = nghttp2_session_mem_recv(session->nghttp2, (const uint8_t *)input.ptr, input.len);
    }
    buf_consume(&session->socket->in, input.len);
    if (status >= 0 && nghttp2_session_get_outbound_queue_size(session->nghttp2) <= H2_QUEUE_MAX)
        return true;
    nghttp2_session_terminate_session(session->nghttp2, status == NGHTTP2_ERR_BAD_CLIENT_MAGIC
                                                            ? NGHTTP2_PROTOCOL_ERROR
                                                            : NGHTTP2_ENHANCE_YOUR_CALM);
    return false;
}

/* False if the session is over. */
static bool read_and_write(struct h2_session *session)
{
    struct stream *socket = session->socket;

    return take_input(session) && nghttp2_session_send(session->nghttp2) == 0 && !socket->ended &&
           !(socket->timed_out && session->stream_count == 0) &&
           (nghttp2_session_want_read(session->nghttp2) ||
            nghttp2_session_want_write(session->nghttp2));
}

/* Unlike an HTTP/1 connection, it can end just after an answer: its GOAWAY tells the client that a
 * request which crossed it is safe to send again. */
static bool has_retired(const struct h2_session *session)
{
    uint64_t retire_us = session->socket->retire_us;

    return retire_us && session->stream_count == 0 && clock_us() >= retire_us &&
           nghttp2_session_get_last_proc_stream_id(session->nghttp2) > 0;
}

static void pump(void *owner)
{
    struct h2_session *session = owner;

    if (!read_and_write(session) || has_retired(session) ||
        (session->role->after_io && !session->role->after_io(session))) {
        finish(session);
        return;
    }
    if (session->is_idle != (session->stream_count == 0)) {
        session->is_idle = !session->is_idle;
        if (session->is_idle && !session->role->is_upstream)
            stream_set_idle(session->socket);
        else
            stream_set_deadline(session->socket, session->is_idle ? session->role->idle_ms : 0);
    }
}

static nghttp2_session *new_nghttp2(struct h2_session *session)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    nghttp2_session *nghttp2 = NULL;

    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_begin_headers_callback(mem_must(callbacks), on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_not_sent);
    nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send_data);

    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(mem_must(options), 1);
    nghttp2_option_set_max_send_header_block_length(options, H2_BLOCK_MAX);

    if (session->role->is_upstream)
        nghttp2_session_client_new3(&nghttp2, callbacks, session, options, allocators_nghttp2());
    else
        nghttp2_session_server_new3(&nghttp2, callbacks, session, options, allocators_nghttp2());
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return mem_must(nghttp2);
}

void h2_session_start(struct h2_session *session, const struct h2_role *role, struct stream *socket,
                      uint64_t owner)
{
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, H2_STREAMS_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, H2_WINDOW},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_MAX},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, /* last: only a client may say it */
    };

    session->role = role;
    session->socket = socket;
    session->owner = owner;
    session->probed_us = clock_us();
    session->round_trip_us = H2_ROUND_TRIP_MIN_US;
    session->nghttp2 = new_nghttp2(session);
    nghttp2_submit_settings(session->nghttp2, NGHTTP2_FLAG_NONE, settings,
                            COUNT_OF(settings) - !role->is_upstream);
    nghttp2_session_set_local_window_size(session->nghttp2, NGHTTP2_FLAG_NONE, 0,
                                          H2_CONNECTION_WINDOW);
    stream_adopt(socket, pump, session);
}

/* Empty SETTINGS serve as a PING, of which gRPC's servers forgive only two while they are silent.
 */
void h2_session_probe(struct h2_session *session)
{
    if (session->probed_us)
        return;
    session->probed_us = clock_us();
    nghttp2_submit_settings(session->nghttp2, NGHTTP2_FLAG_NONE, NULL, 0);
    h2_session_wake(session);
}

bool h2_is_spoken_on(const struct stream *socket)
{
    const uint8_t *name = NULL;
    unsigned len = 0;

    if (socket->tls)
        SSL_get0_alpn_selected(socket->tls, &name, &len);
    return slice_equal(bytes_of(name, len), S("h2"));
}
