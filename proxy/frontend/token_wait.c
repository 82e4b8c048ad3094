#include "frontend/token_wait.h"

static void on_turn(struct pace *pace)
{
    stream_wake(CONTAINER_OF(pace, struct token_wait, pace)->stream);
}

static bool has_turn(struct token_wait *wait, struct worker_context *worker, const char *peer)
{
    struct client_info stranger = {.policy = "~"}; /* which no tenant can be named */

    if (!wait->pace.client) {
        stpcpy(stranger.client, peer);
        wait->pace = (struct pace){usage_of(&worker->fairness, &stranger), .resume = on_turn};
    }
    return pace_may_step(&wait->pace);
}

const char *token_wait_identify(struct token_wait *wait, struct worker_context *worker,
                                struct slice credentials, struct client_info *caller)
{
    const char *objection = client_auth_identify(&worker->client_auth, credentials, false, caller);

    if (objection != admit_needs_check || !token_wait_is_possible(wait) ||
        !has_turn(wait, worker, caller->peer.text))
        return objection;

    uint64_t began_us = clock_us();

    objection = client_auth_identify(&worker->client_auth, credentials, true, caller);
    pace_count(&wait->pace, began_us);
    token_wait_cancel(wait);
    wait->awaits_keys = objection == admit_awaits_keys;
    if (wait->awaits_keys)
        LIST_INSERT_HEAD(&worker->awaiting_keys, wait, link);
    return objection;
}

void token_wait_cancel(struct token_wait *wait)
{
    if (wait->awaits_keys)
        LIST_REMOVE(wait, link);
    wait->awaits_keys = false;
    pace_close(&wait->pace);
}

void token_wait_keys_changed(struct worker_context *worker)
{
    for (struct token_wait *first; (first = LIST_FIRST(&worker->awaiting_keys));) {
        token_wait_cancel(first);
        stream_wake(first->stream);
    }
}
