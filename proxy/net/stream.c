#include "net/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"
#include "net/stream_tls.h"

#define RECORD_SIZE ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static bool is_flushed(const struct stream *stream)
{
    return !buf_len(&stream->plaintext) && !buf_len(&stream->out);
}

void stream_fail(struct stream *stream, int error)
{
    stream->ended = stream->broken = true;
    if (!stream->error)
        stream->error = error;
}

static void reset_on_close(const struct stream *stream, bool resets)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0},
               sizeof(struct linger));
}

static void extend_linger(struct stream *stream)
{
    if (!stream->linger_until_us)
        stream->linger_until_us = clock_us() + (uint64_t)STREAM_LINGER_MAX_MS * 1000;
    if (clock_us() < stream->linger_until_us)
        stream_set_deadline(stream, STREAM_LINGER_MS);
}

static void accept_input(struct stream *stream, struct slice bytes)
{
    if (!stream->handler) {
        if (stream->finished)
            extend_linger(stream);
    } else if (stream->tls) {
        stream_tls_receive(stream, bytes);
    } else {
        buf_add(buf_pool_lend(&stream->loop->buffers, &stream->in), bytes);
    }
}

static void accept_end(struct stream *stream)
{
    /* Too many peers omit close_notify to insist on it, but half a record is truncation. */
    if (stream->tls && !stream->error && stream_tls_is_in_record(stream))
        stream->error = ECONNABORTED;
    stream->ended = true;
}

static void receive_from_socket(struct stream *stream)
{
    static char bytes[STREAM_READ_SIZE];
    ssize_t count = recv(stream->fd, bytes, sizeof(bytes), 0);

    if (count > 0)
        accept_input(stream, (struct slice){bytes, (size_t)count});
    else if (count == 0)
        accept_end(stream);
    else if (!would_block())
        stream_fail(stream, errno);
}

/* As with a socket, the transport's error is seen only after all the input that came before it. */
static void receive_from_transport(struct stream *stream)
{
    struct stream *transport = stream->transport;

    if (!buf_len(&transport->in) && !transport->ended)
        return;
    if (buf_len(&transport->in)) {
        accept_input(stream, buf_slice(&transport->in));
        buf_clear(&transport->in);
        loop_defer(stream->loop, &transport->task); /* It may have stopped reading. */
    }
    if (transport->ended && !stream->ended) {
        if (transport->error)
            stream_fail(stream, transport->error);
        else
            accept_end(stream);
    }
    stream_wake(stream);
}

static void fail_to_send(struct stream *stream, int error)
{
    if (!stream->error)
        stream->error = error;
    stream->broken = true;
    stream_wake(stream);
}

static void send_to_socket(struct stream *stream, struct slice queued)
{
    ssize_t count = send(stream->fd, queued.ptr, queued.len, MSG_NOSIGNAL);

    /* A failed send() uses up the socket's error, so the read that follows sees a plain end. */
    if (count >= 0) {
        buf_consume(&stream->out, (size_t)count);
        stream->sent += (size_t)count;
    } else if (!would_block()) {
        fail_to_send(stream, errno);
    }
    stream->awaits_room = buf_len(&stream->out) && !stream->broken;
    if (stream->awaits_room)
        event_add(&stream->writable, NULL);
}

/* A transport that is full calls on_transport() when it has room again. A stream that is being cut
 * cannot wait for that, so it leaves the rest to the socket. */
static void send_to_transport(struct stream *stream, struct slice queued)
{
    struct stream *transport = stream->transport;

    if (transport->broken) {
        fail_to_send(stream, transport->error);
    } else if (!stream_is_full(transport) || stream->aborted) {
        stream_write(transport, queued);
        buf_clear(&stream->out);
    }
}

static void send_queued(struct stream *stream)
{
    struct slice queued = buf_slice(&stream->out);

    if (!queued.len || stream->broken || stream->awaits_room)
        return;
    if (stream->transport)
        send_to_transport(stream, queued);
    else
        send_to_socket(stream, queued);
}

static void send_end(const struct stream *stream)
{
    if (stream->resets_on_close && stream->truncated)
        return;
    if (stream->transport) {
        stream_finish(stream->transport);
        return;
    }
    shutdown(stream->fd, SHUT_WR);
    if (stream->resets_on_close)
        reset_on_close(stream, false);
}

static void flush(struct stream *stream)
{
    bool was_full = stream_is_full(stream);

    if (stream->tls)
        stream_tls_encrypt(stream, S(""));
    send_queued(stream);
    if (stream->broken && buf_len(&stream->out)) {
        stream->truncated = true;
        buf_clear(&stream->out);
    }
    if (was_full && !stream_is_full(stream))
        stream_wake(stream);

    if (stream->finishing && !stream->finished && !buf_len(&stream->out)) {
        send_end(stream);
        stream->finished = true;
        if (!stream->handler)
            stream_set_deadline(stream, STREAM_LINGER_MS);
    }
}

static void close_socket(struct stream *stream)
{
    if (stream->aborted)
        reset_on_close(stream, true);
    event_del(&stream->readable);
    event_del(&stream->writable);
    close(stream->fd);
}

static void destroy(struct stream *stream)
{
    if (!stream->transport)
        close_socket(stream);
    else if (stream->aborted || stream->truncated || !stream->finished)
        stream_cut(stream->transport);
    else
        stream_close(stream->transport);
    if (stream->open_count)
        --*stream->open_count;
    if (stream->closed)
        stream->closed(stream->closed_arg);
    event_del(&stream->deadline);
    loop_cancel(stream->loop, &stream->task);
    LIST_REMOVE(stream, link);
    stream_tls_free(stream);
    buf_free(&stream->in);
    buf_free(&stream->plaintext);
    buf_free(&stream->out);
    free(stream);
}

static void watch_input(struct stream *stream)
{
    /* TLS answers some input by itself, so its output can grow with no writer to hold back. */
    bool wanted = !stream->ended && (!stream->handler || buf_len(&stream->in) < STREAM_INPUT_MAX) &&
                  buf_len(&stream->out) < STREAM_BACKLOG_MAX;

    if (stream->transport) {
        if (wanted)
            receive_from_transport(stream);
        return;
    }
    if (wanted && !stream->reading)
        event_add(&stream->readable, NULL);
    else if (!wanted && stream->reading)
        event_del(&stream->readable);
    stream->reading = wanted;
}

/* A closed stream lingers until its peer is done too, unless it has a transport to do that. */
static bool is_over(const struct stream *stream)
{
    return stream->aborted || stream->timed_out ||
           (stream->finished && (stream->ended || stream->transport));
}

static void process(struct task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, task);

    /* An answer that is queued already need not wait for the handler. */
    if (buf_len(&stream->plaintext))
        flush(stream);
    if (stream->woken && stream->handler) {
        stream->woken = false;
        stream->handler(stream->owner);
    }
    flush(stream);
    if (!stream->handler && is_over(stream)) {
        destroy(stream);
        return;
    }
    buf_pool_return(&stream->loop->buffers, &stream->in);
    buf_pool_return(&stream->loop->buffers, &stream->plaintext);
    buf_pool_return(&stream->loop->buffers, &stream->out);
    watch_input(stream);
}

static void on_event(UNUSED evutil_socket_t fd, short what, void *argument)
{
    struct stream *stream = argument;

    if (what & EV_READ)
        receive_from_socket(stream);
    if (what & EV_WRITE) {
        stream->awaits_room = false;
        loop_defer(stream->loop, &stream->task);
    } else {
        stream_wake(stream);
    }
}

static void on_transport(void *owner)
{
    struct stream *stream = owner;

    watch_input(stream);
    loop_defer(stream->loop, &stream->task);
}

/* Each request clears the deadline and then sets a later one. Moving the timer every time would be
 * slow, so it is left to fire early, and on_timer() sets it again. */
static void set_timer(struct stream *stream, uint64_t now_us)
{
    if (stream->timer_us && stream->timer_us <= stream->due_us)
        return;
    stream->timer_us = stream->due_us;
    timer_start(&stream->deadline, (unsigned)((stream->due_us - now_us + 999) / 1000));
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct stream *stream = argument;
    uint64_t now_us = clock_us();

    stream->timer_us = 0;
    if (stream->due_us > now_us) {
        set_timer(stream, now_us);
    } else if (stream->due_us) {
        stream->timed_out = true;
        stream_wake(stream);
    }
}

static struct stream *create(struct loop *loop, int fd)
{
    struct stream *stream = NEW(struct stream);

    stream->loop = loop;
    stream->fd = fd;
    stream->task.run = process;
    evtimer_assign(&stream->deadline, loop->events, on_timer, stream);
    LIST_INSERT_HEAD(&loop->streams, stream, link);
    return stream;
}

struct stream *stream_new(struct loop *loop, int fd)
{
    struct stream *stream = create(loop, fd);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    event_assign(&stream->readable, loop->events, fd, EV_READ | EV_PERSIST, on_event, stream);
    event_assign(&stream->writable, loop->events, fd, EV_WRITE, on_event, stream);
    return stream;
}

struct stream *stream_new_over(struct stream *transport)
{
    struct stream *stream = create(transport->loop, -1);

    stream->transport = transport;
    stream->retire_us = transport->retire_us;
    stream_adopt(transport, on_transport, stream);
    return stream;
}

void stream_adopt(struct stream *stream, stream_handler *handler, void *owner)
{
    stream->handler = handler;
    stream->owner = owner;
    stream_set_deadline(stream, 0);
    stream_wake(stream);
}

void stream_wake(struct stream *stream)
{
    stream->woken = true;
    loop_defer(stream->loop, &stream->task);
}

void stream_set_deadline(struct stream *stream, unsigned milliseconds)
{
    stream->timed_out = stream->is_idle = false;
    stream->due_us = 0;
    if (milliseconds) {
        uint64_t now_us = clock_us();

        stream->due_us = now_us + milliseconds * UINT64_C(1000);
        set_timer(stream, now_us);
    }
}

/* Closing just after an answer would be likely to cross the next request. */
unsigned stream_idle_ms(const struct stream *stream)
{
    if (!stream->retire_us)
        return CLIENT_IDLE_MS;

    uint64_t now_us = clock_us();
    uint64_t left_ms = stream->retire_us > now_us ? (stream->retire_us - now_us) / 1000 : 0;

    return left_ms < RETIRE_QUIET_MS  ? RETIRE_QUIET_MS
           : left_ms < CLIENT_IDLE_MS ? (unsigned)left_ms
                                      : CLIENT_IDLE_MS;
}

void stream_set_idle(struct stream *stream)
{
    stream_set_deadline(stream, stream_idle_ms(stream));
    stream->is_idle = true;
    stream->idle_us = clock_us();
}

void stream_start_tls(struct stream *stream, SSL *tls)
{
    AUTO_BUF struct buf ciphertext = stream->in;

    stream->in = (struct buf){0};
    stream_tls_attach(stream, tls);
    stream_tls_receive(stream, buf_slice(&ciphertext));
    stream_wake(stream);
}

struct buf *stream_output(struct stream *stream)
{
    loop_defer(stream->loop, &stream->task);
    return buf_pool_lend(&stream->loop->buffers, stream->tls ? &stream->plaintext : &stream->out);
}

void stream_write(struct stream *stream, struct slice bytes)
{
    struct buf *output = stream_output(stream);

    /* Whole records are encrypted where they lie, and only the remainders are copied. */
    if (stream->tls && buf_len(output) + bytes.len >= RECORD_SIZE) {
        buf_add(output,
                slice_take(&bytes, (RECORD_SIZE - buf_len(output) % RECORD_SIZE) % RECORD_SIZE));
        stream_tls_encrypt(stream, slice_take(&bytes, bytes.len - bytes.len % RECORD_SIZE));
    }
    buf_add(output, bytes);
}

void stream_reset_on_close(struct stream *stream)
{
    for (; stream->transport; stream = stream->transport)
        stream->resets_on_close = !stream->finished;
    stream->resets_on_close = !stream->finished;
    reset_on_close(stream, stream->resets_on_close);
}

void stream_finish(struct stream *stream)
{
    if (stream->tls && !stream->finishing) {
        stream_tls_encrypt(stream, S(""));
        stream_tls_finish(stream);
    }
    stream->finishing = true;
    loop_defer(stream->loop, &stream->task);
}

void stream_close(struct stream *stream)
{
    stream_finish(stream);
    stream_adopt(stream, NULL, NULL);
    stream_set_deadline(stream, stream->finished ? STREAM_LINGER_MS : CLIENT_IDLE_MS);
}

void stream_cut(struct stream *stream)
{
    stream->aborted = true;
    stream_adopt(stream, NULL, NULL);
}

void stream_abort(struct stream *stream)
{
    buf_clear(&stream->plaintext);
    buf_clear(&stream->out);
    stream_cut(stream);
}

bool streams_are_flushed(const struct loop *loop)
{
    const struct stream *stream;

    LIST_FOREACH (stream, &loop->streams, link)
        if (!is_flushed(stream))
            return false;
    return true;
}

void streams_expire_idle(struct loop *loop, unsigned milliseconds)
{
    uint64_t latest_us = clock_us() - milliseconds * UINT64_C(1000);
    struct stream *stream;

    LIST_FOREACH (stream, &loop->streams, link) {
        if (stream->is_idle && stream->idle_us <= latest_us && !buf_len(&stream->in) &&
            is_flushed(stream)) {
            stream->timed_out = true;
            stream_wake(stream);
        }
    }
}

void stream_fail_all(struct loop *loop)
{
    struct stream *stream;

    LIST_FOREACH (stream, &loop->streams, link) {
        stream_fail(stream, ECANCELED);
        buf_clear(&stream->in);
        stream_wake(stream);
    }
}
