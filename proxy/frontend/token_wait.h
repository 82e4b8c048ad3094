/* Identifying a client whose JWT cannot be judged at once. It waits while its issuer's keys are
 * fetched. It also waits for a turn to have its signature checked: those checks are paced as if all
 * strangers were one tenant, and each address a client of it, so forgeries hold up nobody whose
 * token is known. */
#pragma once

#include "net/stream.h"
#include "request/context.h"

/* Part of a connection. Zeroed, it is not waiting. */
struct token_wait {
    struct stream *stream; /* it is woken when the wait is over */
    struct pace pace;
    bool awaits_keys;
    LIST_ENTRY(token_wait) link;
};

/* As client_auth_identify(). `caller` has its `peer`. If token_wait_is_on() afterwards, the answer
 * is not final: leave the input unread, and ask again when the stream is woken. A stream that has
 * failed or timed out gets a final answer. */
MUST_USE const char *token_wait_identify(struct token_wait *wait, struct worker_context *worker,
                                         struct slice credentials, struct client_info *caller);

static inline bool token_wait_is_possible(const struct token_wait *wait)
{
    return !wait->stream->timed_out && !wait->stream->error;
}

static inline bool token_wait_is_on(const struct token_wait *wait)
{
    return (wait->awaits_keys || wait->pace.is_paused) && token_wait_is_possible(wait);
}

void token_wait_cancel(struct token_wait *wait);

/* End the wait of all that are waiting for keys. */
void token_wait_keys_changed(struct worker_context *worker);
