#include "auth/key_set.h"

const char *key_set_put(struct key_set *set, struct slice text)
{
    CLEANUP(jwks_free) struct jwks keys = {0};
    const char *problem = jwks_parse(text, &keys);

    if (problem)
        return problem;

    struct jwks old = set->keys;

    set->keys = keys;
    set->text_hash = slice_hash(text);
    keys = old;
    return NULL;
}

/* Returns what is wrong, for free(); or NULL. */
static char *take_answer(struct key_set *set, bool granted, struct slice answer)
{
    const char *problem = granted ? key_set_put(set, answer) : answer.ptr;

    if (!problem) {
        set->stale_us = clock_us() + JWKS_STALE_MS * UINT64_C(1000);
        return set->keys.flaw ? mem_format("%s; it is left out", set->keys.flaw) : NULL;
    }
    if (clock_us() >= set->stale_us) {
        jwks_free(&set->keys);
        set->text_hash = 0;
    }
    return mem_format("%s; %s", problem,
                      set->keys.count ? "the last keys stay for up to " JWKS_STALE_MS_TEXT
                                      : "its JWTs are refused meanwhile");
}

static void on_answered(struct monitor_call *call, bool granted, struct slice answer)
{
    struct key_set *set = CONTAINER_OF(call, struct key_set, call);
    AUTO_FREE char *old_problem = set->problem;
    uint64_t old_hash = set->text_hash, old_stale_us = set->stale_us;

    set->problem = take_answer(set, granted, answer);
    timer_start(&set->timer, set->stale_us == old_stale_us ? JWKS_RETRY_MS : JWKS_REFRESH_MS);
    set->fetcher->fetched(set->fetcher, set,
                          set->text_hash != old_hash ||
                              !slice_equal(slice_of(set->problem), slice_of(old_problem)));
}

static void fetch(struct key_set *set)
{
    AUTO_BUF struct buf body = {0};

    timer_start(&set->timer, JWKS_WAIT_MS);
    set->is_slow = false;
    buf_add_byte(&body, '\n');
    key_source_pack(&body, &set->source);
    monitor_call_send(&set->call, set->fetcher->loop, set->fetcher->monitor_fd, MONITOR_CALL_KEYS,
                      buf_slice(&body), 2 * JWKS_FETCH_MS);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct key_set *set = argument;

    set->is_slow = set->call.is_pending;
    if (set->is_slow)
        set->fetcher->fetched(set->fetcher, set, false);
    else
        fetch(set);
}

void key_set_start(struct key_set *set, struct key_fetcher *fetcher)
{
    if (!set->source.url || set->fetcher)
        return;
    set->fetcher = fetcher;
    set->call.answered = on_answered;
    evtimer_assign(&set->timer, fetcher->loop->events, on_timer, set);
    fetch(set);
}

bool key_set_demand(struct key_set *set)
{
    if (set->fetcher && !set->call.is_pending && clock_us() >= set->next_demand_us) {
        set->next_demand_us = clock_us() + JWKS_RETRY_MS * UINT64_C(1000);
        fetch(set);
    }
    return set->call.is_pending && !set->is_slow;
}

void key_set_free(struct key_set *set)
{
    if (set->fetcher)
        event_del(&set->timer);
    monitor_call_cancel(&set->call);
    key_source_clear(&set->source);
    jwks_free(&set->keys);
    free(set->problem);
    free(set);
}
