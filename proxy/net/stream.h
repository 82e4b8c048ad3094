/* A connection, with or without TLS, as two queues of plain bytes. It runs over a socket, or over
 * another stream: that is how TLS goes inside TLS.
 *
 * A stream has one owner, whose handler is called whenever anything may have changed: input, room
 * for output, the end of the handshake, an error, the deadline. The handler looks at the stream and
 * does what it can. It is called only from the loop, never from within one of these functions.
 *
 * Back-pressure needs no call. Reading stops while `in` is over its cap, and a writer is expected
 * to stop while stream_is_full(). A stream with nothing queued holds no buffer. */
#pragma once

#include <openssl/types.h>

#include "base/bounds.h"
#include "base/buf.h"
#include "net/loop.h"

typedef void stream_handler(void *owner);

struct stream {
    /* For the owner. */
    struct buf in;
    SSL *tls;
    bool ended;     /* Nothing more will be added to `in`. */
    bool broken;    /* Nothing more can be sent, but there may still be something to read. */
    bool timed_out; /* The deadline has passed. */
    int error;      /* An errno value if it did not end cleanly, and EPROTO if TLS failed. */
    unsigned long tls_error;
    size_t *open_count; /* If set, it is decremented when the stream is freed. */
    /* If set, this is called with `closed_arg` when the stream is freed, whoever owns it by then.
     */
    void (*closed)(void *closed_arg);
    void *closed_arg;
    uint64_t retire_us; /* If set, see stream_idle_ms(). A stream over this one inherits it. */

    /* For stream.c and stream_tls.c. */
    struct loop *loop;
    int fd;                   /* The socket, or -1 if there is a transport. */
    struct stream *transport; /* The stream that this one runs over and owns; or NULL. */
    stream_handler *handler;  /* NULL once the owner has given the stream up. */
    void *owner;
    struct buf plaintext;    /* Output that is not encrypted yet. */
    struct buf out;          /* Output that is ready to be sent. */
    struct slice ciphertext; /* Input that is not decrypted yet. */
    struct event readable, writable, deadline;
    struct task task;
    uint64_t sent;            /* How many bytes the socket has taken. */
    uint64_t due_us;          /* The deadline, or 0 for none. */
    uint64_t idle_us;         /* Since when, if it is idle. */
    uint64_t timer_us;        /* When the deadline's timer will fire, or 0 if it is not set. */
    uint64_t linger_until_us; /* After this, input no longer keeps a closed stream open. */
    bool reading;             /* The socket is watched for input. */
    bool awaits_room;         /* The socket is watched for room. */
    bool woken;               /* The handler is to be called in this turn. */
    bool resets_on_close;     /* See stream_reset_on_close(). */
    bool truncated;           /* Some output was dropped. */
    bool finishing;           /* The end is to be sent after the queued output. */
    bool finished;            /* The end has been sent. */
    bool is_idle;             /* See stream_set_idle(). */
    bool aborted;             /* The connection is to be reset. */
    LIST_ENTRY(stream) link;
};

/* Takes `fd`, which is non-blocking. Give the stream an owner before the turn ends. */
MUST_USE struct stream *stream_new(struct loop *loop, int fd);

/* A stream whose bytes are carried by `transport`, starting with what is in its `in`. It takes
 * `transport`, and passes back-pressure, the end and a reset through it both ways. Give the new
 * stream an owner before the turn ends. */
MUST_USE struct stream *stream_new_over(struct stream *transport);

/* Make `owner` the owner, clear the deadline, and wake the new handler. */
void stream_adopt(struct stream *stream, stream_handler *handler, void *owner);

/* Have the handler called before this turn ends. */
void stream_wake(struct stream *stream);

/* Set `timed_out` and wake the handler after so long. 0 clears the deadline. */
void stream_set_deadline(struct stream *stream, unsigned milliseconds);

/* How long a client's connection may go unused: CLIENT_IDLE_MS, but not long past `retire_us`. */
unsigned stream_idle_ms(const struct stream *stream);

/* A client's connection is between requests: it has that deadline, unless
 * streams_expire_idle() brings that forward. */
void stream_set_idle(struct stream *stream);

/* Speak TLS from here on, starting with whatever is in `in`. Takes `tls`. A stream has only one
 * layer of TLS; for a second, start it on stream_new_over(). */
void stream_start_tls(struct stream *stream, SSL *tls);

/* Queue bytes, to be sent when this turn ends. For small pieces, append to stream_output(). */
void stream_write(struct stream *stream, struct slice bytes);
MUST_USE struct buf *stream_output(struct stream *stream);

static inline bool stream_is_full(const struct stream *stream)
{
    return buf_len(&stream->plaintext) + buf_len(&stream->out) >= STREAM_OUTPUT_MAX;
}

/* Make the peer see a reset, and not a clean end, if any output is lost, as when this process dies
 * or stops. This is for output whose length only the end of the connection tells. */
void stream_reset_on_close(struct stream *stream);

/* Send what is queued, and then the end. Reading goes on. */
void stream_finish(struct stream *stream);

/* Give the stream up. It finishes, and discards input until the peer is done: closing a socket with
 * unread input sends a reset, which can destroy an answer that the peer has not read yet. */
void stream_close(struct stream *stream);

/* Give the stream up, and reset the connection. */
void stream_abort(struct stream *stream);

/* The same, after sending as much of what is queued as the socket will take at once. */
void stream_cut(struct stream *stream);

/* Have it end with `error`, as if the socket had reported that. The handler is not woken. */
void stream_fail(struct stream *stream, int error);

/* Whether no stream has anything left to send. */
bool streams_are_flushed(const struct loop *loop);

/* Time out the streams that have been idle for so long, and have no input. */
void streams_expire_idle(struct loop *loop, unsigned milliseconds);

/* Make every stream fail, so that their owners wind up. */
void stream_fail_all(struct loop *loop);
