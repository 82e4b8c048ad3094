/* A connection to a postgres:// host. It is a tunnel in which keymoat first logs in for the client,
 * or else passes on the client's request to cancel a query. */
#pragma once

#include "postgres/startup.h"
#include "request/context.h"
#include "request/pipeline.h"

/* Takes `stream`, and what `request` holds. With a `fault`, whose text is static, it is refused for
 * that. */
void postgres_begin(struct worker_context *worker, struct stream *stream,
                    const struct client_info *caller, struct postgres_request *request,
                    const struct failure *fault);

/* Tell a client that is not logged in yet why it will not be. */
void postgres_send_refusal(struct transaction *transaction, enum reason reason,
                           struct slice explanation);

/* The step. */
MUST_USE enum step_outcome postgres_log_in(struct transaction *transaction);
void postgres_cancel_login(struct transaction *transaction);
