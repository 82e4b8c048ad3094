/* An HTTP/1.1 connection from the workload. It carries one exchange at a time: a pipelined request
 * is not looked at until the one before has been answered. */
#pragma once

#include "http/h1_read.h"
#include "request/context.h"

/* Takes `stream`.
 *
 * If the caller was redirected, its own settings may have named a proxy there. keymoat then answers
 * in that proxy's place: CONNECT and whole URLs are judged by their targets, the named proxy is
 * never dialled, and Proxy-Authorization goes no further than the parser. */
void h1_client_start(struct worker_context *worker, struct stream *stream,
                     const struct client_info *caller);

/* A connection that is lent for one request, whose head its owner has just read. */
struct h1_single_request {
    const struct h1_reader *reader;
    struct h1_piece *request;
    stream_handler *give_back; /* must adopt the stream; not called if the stream closes */
    void *give_back_arg;
};

void h1_client_serve_one(struct worker_context *worker, struct stream *stream,
                         const struct client_info *caller, const struct h1_single_request *single);
