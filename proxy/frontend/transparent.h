/* The frontend for traffic that nftables has redirected to a set of listeners. */
#pragma once

#include "base/endpoint.h"
#include "frontend/frontend.h"
#include "net/listeners.h"
#include "net/stream.h"

/* Borrows `listeners`. */
struct frontend transparent_frontend(const struct listeners *listeners);

/* Takes `stream`, a connection that the workload meant for `host`. */
void transparent_admit(struct worker_context *worker, struct stream *stream, struct hostname host,
                       uint16_t port);
