/* The page /metrics, in Prometheus's text format. */
#pragma once

#include "request/context.h"

void metrics_write(struct buf *out, const struct worker_context *worker, bool is_ready);
