/* An HTTP/2 connection in either direction: nghttp2, wired to a socket and to h2_streams. */
#pragma once

#include "conn/h2_stream.h"
#include "http/h2_block.h"

/* What differs between the workload's connections and ours. */
struct h2_role {
    bool is_upstream;
    unsigned idle_ms; /* for ours; a workload's goes by stream_set_idle() */

    void (*send_head)(struct h2_stream *stream, const struct http_head *head);

    /* The stream's head is in the session's `block`. `ends` says that nothing follows it. */
    void (*receive_head)(struct h2_stream *stream, bool ends);

    /* nghttp2 has found the head malformed, and is resetting the stream. May be NULL. */
    void (*reject_head)(struct h2_stream *stream);

    /* Called after each round of reading and writing. False closes the session. May be NULL. */
    bool (*after_io)(struct h2_session *session);

    /* The last call: free what embeds the session. */
    void (*closed)(struct h2_session *session);
};

struct h2_session {
    const struct h2_role *role;
    struct stream *socket;
    nghttp2_session *nghttp2;
    LIST_HEAD(, h2_stream) streams;
    size_t stream_count;
    struct h2_block block; /* blocks never interleave, so one serves every stream */
    unsigned resets;       /* the peer's resets, less one for each head sent since */
    uint64_t owner;        /* for its streams' windows */
    uint64_t heard_us;     /* when input last came */
    uint64_t probed_us;    /* when SETTINGS went out that the peer has yet to acknowledge; or 0 */
    uint64_t round_trip_us;
    bool is_idle, is_finishing;
    bool has_settings; /* the peer has stated its limits */
    bool is_awaited;   /* its role wants to hear from the peer; any input clears this */
    bool is_reused;    /* a stream has been closed on it */
    bool wants_http11; /* the peer has said HTTP_1_1_REQUIRED */
};

/* Takes `socket`. `session` is zeroed. */
void h2_session_start(struct h2_session *session, const struct h2_role *role, struct stream *socket,
                      uint64_t owner);

/* Make the peer answer, unless it owes an answer already. */
void h2_session_probe(struct h2_session *session);

/* Something has been submitted to nghttp2. */
static inline void h2_session_wake(struct h2_session *session)
{
    stream_wake(session->socket);
}

/* Whether ALPN chose HTTP/2. */
bool h2_is_spoken_on(const struct stream *socket);
