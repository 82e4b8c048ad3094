#include "request/secret_cache.h"

#include <assert.h>
#include <time.h>

#include "audit/record.h"
#include "base/bounds.h"
#include "creds/binding.h"
#include "creds/bound_secrets.h"
#include "ipc/monitor_call.h"

/* The state of one binding's lease. Times are from now_ms(). */
struct secret_cache {
    struct secret_caches *all;
    struct binding *binding;
    struct lease *lease;
    uint64_t made, stale, expired;
    bool is_used, is_refused; /* since the lease was made */

    struct monitor_call monitor_call;
    struct event renewal;
    LIST_HEAD(, secret_waiter) waiters;

    /* For a session's file. */
    uint64_t changes_seen; /* the count of changes to folders when it was asked for */
    bool is_queued;
    TAILQ_ENTRY(secret_cache) link;

    char *cause; /* of the last failure, until there is a success */
    uint64_t failed, next_try, pause;
};

struct secret_caches {
    struct tenant *tenant;
    struct keyring *keyring;
    struct slice values;
    struct secret_supply *supply;
    bool is_retired;
    struct secret_cache
        *items[]; /* indexed like the bindings, or a session's leases; NULL until needed */
};

/* Tokens go on expiring while a laptop sleeps. */
static uint64_t now_ms(void)
{
    struct timespec now = {0};

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void record(const struct secret_cache *cache, const char *event, const char *detail)
{
    const struct binding *binding = cache->binding;

    audit_record_secret(cache->all->supply->audit_batch->log,
                        &(struct audit_secret){
                            .event = event,
                            .service = binding->service->name,
                            .credential = binding->credential->name,
                            .detail = detail,
                        });
    audit_batch_write_soon(cache->all->supply->audit_batch);
}

static bool is_session_file(const struct secret_cache *cache)
{
    return cache->binding->is_per_session && binding_is_quick(cache->binding);
}

/* A session's file is first read whenever the session comes or comes back, which is no news. */
static bool is_news(const struct secret_cache *cache, const struct lease *lease)
{
    return cache->cause || (!lease_has_same_secret(lease, cache->lease) &&
                            (cache->lease->secret || !is_session_file(cache)));
}

static void install(struct secret_cache *cache, struct lease *lease)
{
    uint64_t life = lease->lifetime_ms;

    if (is_news(cache, lease))
        record(cache, "renewed", NULL);
    if (lease->session_token || !lease_has_same_secret(lease, cache->lease))
        bound_secrets_forget(cache->all->keyring);
    lease_clear(cache->lease);
    *cache->lease = *lease;
    *lease = (struct lease){0};

    free(STEAL(cache->cause));
    cache->next_try = cache->pause = 0;
    cache->is_used = !LIST_EMPTY(&cache->waiters);
    cache->is_refused = false;
    cache->made = now_ms();
    cache->stale = cache->expired = UINT64_MAX;
    event_del(&cache->renewal);
    if (life) {
        cache->stale = cache->made + life - least(life / 4, LEASE_RENEW_AHEAD_MS);
        cache->expired = cache->made + life - least(life / 20, LEASE_MARGIN_MS);
    }
    if (life && !cache->binding->is_per_session)
        timer_start(&cache->renewal, (unsigned)least(cache->stale - cache->made, UINT32_MAX));
}

/* The old lease serves on for as long as it lasts. */
static void note_failure(struct secret_cache *cache, struct slice problem)
{
    char *cause = mem_format("%s: %.*s", cache->binding->credential->name, SLICE_ARG(problem));

    if (!cache->all->is_retired && (!cache->cause || strcmp(cache->cause, cause) != 0))
        record(cache, "failed", problem.ptr);
    free(cache->cause);
    cache->cause = cause;
    if (!binding_is_quick(cache->binding))
        cache->pause = cache->pause ? least(2 * cache->pause, LEASE_RETRY_MAX_MS) : LEASE_RETRY_MS;
    cache->failed = now_ms();
    cache->next_try = cache->failed + cache->pause;
}

static void send_call(struct secret_cache *cache)
{
    struct secret_caches *all = cache->all;
    AUTO_FREE char *address = tenant_address(all->tenant, cache->binding);
    CLEANUP(secret_text_wipe) struct secret_text body = {0};

    secret_text_add(&body, slice_of(address));
    secret_text_add(&body, S("\n"));
    if (cache->is_refused && cache->lease->secret)
        secret_text_add_secret(&body, cache->lease->secret);
    secret_text_add(&body, S("\n"));
    secret_text_add(&body, all->values);
    cache->changes_seen = all->supply->changes.count;
    monitor_call_send(&cache->monitor_call, all->supply->audit_batch->loop, all->supply->monitor_fd,
                      MONITOR_CALL_LEASE, buf_slice(&body.buf), LEASE_WAIT_MS);
}

static void dequeue(struct secret_cache *cache)
{
    if (cache->is_queued)
        TAILQ_REMOVE(&cache->all->supply->readers, cache, link);
    cache->is_queued = false;
}

static void start_reads(struct secret_supply *supply)
{
    for (struct secret_cache *cache;
         supply->reads < SESSION_READS_MAX && (cache = TAILQ_FIRST(&supply->readers));
         supply->reads++) {
        dequeue(cache);
        send_call(cache);
    }
}

static void end_call(struct secret_cache *cache)
{
    if (!is_session_file(cache))
        return;
    cache->all->supply->reads--;
    start_reads(cache->all->supply);
}

static void on_answer(struct monitor_call *monitor_call, bool granted, struct slice answer)
{
    struct secret_cache *cache = CONTAINER_OF(monitor_call, struct secret_cache, monitor_call);
    struct secret_supply *supply = cache->all->supply;
    AUTO_LEASE struct lease lease = {0};

    folder_changes_adopt(&supply->changes, supply->audit_batch->loop, monitor_call->enclosed);
    end_call(cache);
    if (granted && lease_unpack(&lease, answer))
        install(cache, &lease);
    else
        note_failure(cache, granted ? S("the supervisor's answer makes no sense") : answer);
    for (struct secret_waiter *waiter; (waiter = LIST_FIRST(&cache->waiters));) {
        secret_waiter_cancel(waiter);
        waiter->on_ready(waiter, cache->cause);
    }
}

static bool is_asking(const struct secret_cache *cache)
{
    return cache->monitor_call.is_pending || cache->is_queued;
}

static void ask(struct secret_cache *cache)
{
    if (is_asking(cache) || now_ms() < cache->next_try)
        return;
    if (!is_session_file(cache)) {
        send_call(cache);
        return;
    }
    cache->is_queued = true;
    TAILQ_INSERT_TAIL(&cache->all->supply->readers, cache, link);
    start_reads(cache->all->supply);
}

/* A lease that nothing uses is left to expire: its helper might ask the user for a fingerprint. */
static void on_stale(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct secret_cache *cache = argument;

    if (cache->is_used && !cache->all->is_retired)
        ask(cache);
}

static struct secret_cache *secret_cache_for(struct secret_caches *all,
                                             const struct binding *binding)
{
    struct keyring *keyring = all->keyring;
    struct binding *leader = &keyring->bindings.items[binding->leader];
    size_t index = keyring->of_tenant ? binding->slot : binding->leader;

    assert(binding->is_per_session == (keyring->of_tenant != NULL));
    if (!all->items[index]) {
        struct secret_cache *cache = all->items[index] = NEW(struct secret_cache);

        *cache = (struct secret_cache){
            .all = all,
            .binding = leader,
            .lease = keyring->of_tenant ? &keyring->session_leases[index] : &leader->lease,
            .monitor_call.answered = on_answer,
        };
        evtimer_assign(&cache->renewal, all->supply->audit_batch->loop->events, on_stale, cache);
    }
    return all->items[index];
}

void secret_supply_open(struct secret_supply *supply, struct audit_batch *audit_batch,
                        int monitor_fd)
{
    *supply = (struct secret_supply){.audit_batch = audit_batch, .monitor_fd = monitor_fd};
    TAILQ_INIT(&supply->readers);
}

void secret_supply_close(struct secret_supply *supply)
{
    folder_changes_close(&supply->changes);
}

static size_t count_leases(const struct keyring *keyring)
{
    return keyring->of_tenant ? keyring->slot_count : keyring->bindings.count;
}

struct secret_caches *secret_caches_new(struct tenant *tenant, struct keyring *keyring,
                                        struct slice values, struct secret_supply *supply)
{
    struct secret_caches *all = mem_alloc(sizeof(*all) + count_leases(keyring) * sizeof(void *));

    *all = (struct secret_caches){tenant, keyring, values, supply, false};
    return all;
}

void secret_caches_retire(struct secret_caches *all)
{
    all->is_retired = true;
}

void secret_caches_free(struct secret_caches *all)
{
    for (size_t i = 0; i < count_leases(all->keyring); i++) {
        struct secret_cache *cache = all->items[i];

        if (!cache)
            continue;
        dequeue(cache);
        if (cache->monitor_call.is_pending)
            end_call(cache);
        monitor_call_cancel(&cache->monitor_call);
        event_del(&cache->renewal);
        free(cache->cause);
        free(cache);
    }
    free(all);
}

enum secret_cache_state secret_caches_wait(struct secret_caches *all, const struct binding *binding,
                                           struct secret_waiter *waiter, const char **cause)
{
    if (!binding->is_renewed)
        return SECRET_CACHE_READY;

    struct secret_cache *cache = secret_cache_for(all, binding);
    uint64_t now = now_ms();

    cache->is_used = true;
    if (cache->lease->watch &&
        folder_changed_since(&all->supply->changes, cache->lease->watch, cache->changes_seen))
        cache->stale = cache->expired = 0;
    if (now >= cache->stale)
        ask(cache);
    if (now < cache->expired)
        return SECRET_CACHE_READY;
    if (!is_asking(cache)) {
        *cause = cache->cause;
        return SECRET_CACHE_FAILED;
    }
    waiter->cache = cache;
    LIST_INSERT_HEAD(&cache->waiters, waiter, link);
    return SECRET_CACHE_AWAITED;
}

static void inherit(struct secret_cache *cache, const struct keyring *earlier)
{
    FOR_EACH (binding, earlier->bindings) {
        if (!binding->is_per_session || cache->lease->secret ||
            strcmp(binding->source->name, cache->binding->source->name) != 0)
            continue;
        lease_copy(cache->lease, binding_lease(earlier, binding));
        bound_secrets_forget(cache->all->keyring);
    }
}

void secret_caches_take_over(struct secret_caches *all, const struct keyring *earlier)
{
    FOR_EACH (binding, all->keyring->bindings) {
        struct secret_cache *cache =
            binding->is_per_session ? secret_cache_for(all, binding) : NULL;

        if (!cache || cache->lease->secret)
            continue;
        if (earlier)
            inherit(cache, earlier);
        if (is_session_file(cache))
            ask(cache);
    }
}

bool secret_caches_has_just_failed(struct secret_caches *all, const struct binding *binding)
{
    const struct secret_cache *cache = secret_cache_for(all, binding);

    return cache->cause && now_ms() - cache->failed < SECRET_FILE_FRESH_MS;
}

void secret_waiter_cancel(struct secret_waiter *waiter)
{
    if (waiter->cache)
        LIST_REMOVE(waiter, link);
    waiter->cache = NULL;
}

void secret_caches_distrust(struct secret_caches *all, const struct binding *binding)
{
    struct secret_cache *cache = binding->is_renewed ? secret_cache_for(all, binding) : NULL;

    if (cache && now_ms() - cache->made >= LEASE_TRUSTED_MS) {
        cache->stale = cache->expired = 0;
        cache->is_refused = true;
    }
}

void secret_caches_forget(struct secret_caches *all, const struct binding *binding)
{
    struct secret_cache *cache = secret_cache_for(all, binding);

    cache->stale = cache->expired = cache->next_try = 0;
}
