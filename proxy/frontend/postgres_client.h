/* A PostgreSQL client, until it has said what it wants and given its placeholder. */
#pragma once

#include "request/context.h"

/* Takes `stream`. */
void postgres_client_start(struct worker_context *worker, struct stream *stream,
                           const struct client_info *caller);
