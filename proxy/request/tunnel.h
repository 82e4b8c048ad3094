/* A connection that is judged as a whole and never read: tls:// and tcp://, and any that is refused
 * before it carries a request. It is a transaction whose legs carry bare bytes. */
#pragma once

#include "request/transaction.h"

struct tunnel {
    struct transaction transaction;
    struct dial *dial; /* NULL unless one is under way */
    struct connection
        server; /* for a kind that logs in: what was dialled, for its next step to take */
    bool client_ended, server_ended;
};

/* For a kind that embeds a tunnel, zeroed. It then sets `kind` and `free_owner`, and begins. */
void tunnel_init(struct tunnel *tunnel, struct worker_context *worker,
                 const struct client_info *caller, struct leg *client);

/* Whether the caller's policy allows a tunnel to where they were going. */
MUST_USE bool tunnel_is_allowed(const struct worker_context *worker,
                                const struct client_info *caller);

/* Takes `stream`. With a `fault`, whose text is static, that is recorded and the stream is reset.
 */
void tunnel_begin(struct worker_context *worker, struct stream *stream,
                  const struct client_info *caller, const struct failure *fault);

/* The step. */
MUST_USE enum step_outcome tunnel_dial(struct transaction *transaction);
void tunnel_cancel_dial(struct transaction *transaction);
