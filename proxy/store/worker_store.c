#include "store/worker_store.h"

#include <inttypes.h>

#include "base/print.h"

/* How polls end. */

static void announce(const struct worker_store *store, const char *problem)
{
    const char *name = store->redis ? store->settings->name : "in the state folder";

    if (store->loop->stopping || strcmp(problem, store->problem.text) == 0)
        return;
    if (*problem)
        print_line(PRINT_ERROR, "the store %s is unavailable: %s", name, problem);
    else
        print_line(PRINT_NOTICE, "the store %s is available again", name);
}

static void set_problem(struct worker_store *store, const char *problem)
{
    announce(store, problem);
    error_set(&store->problem, "%s", problem);
    if (store->started && !store->loop->stopping &&
        !(store->awaits_restoring && strcmp(problem, STORE_CLOSED) == 0))
        STEAL(store->started)(store);
}

static void end_poll(struct worker_store *store, const char *problem)
{
    set_problem(store, problem);
    timer_start(&store->poll_timer, STORE_POLL_MS);
}

const struct failure *worker_store_objection(const struct worker_store *store)
{
    static const struct failure unknown = {
        .reason = REASON_STORE_UNAVAILABLE,
        .detail = "this gateway cannot tell whether the token has been revoked"};

    if (!store->needs_revocations)
        return NULL;

    /* A state folder that is only slow is as slow for `keymoat revoke`. */
    if (store->heard_us && ((!store->redis && !store->problem.text[0]) ||
                            clock_us() - store->heard_us < STORE_STALE_MS * UINT64_C(1000)))
        return NULL;
    return &unknown;
}

/* Taking in revocations. */

/* What is in force stays so until the whole list has been read again. */
static void start_loading(struct worker_store *store)
{
    revocations_free(&store->loaded);
    store->is_loading = true;
    store->cursor = 0;
}

static void finish_loading(struct worker_store *store)
{
    revocations_free(&store->revocations);
    store->revocations = store->loaded;
    store->loaded = (struct revocations){0};
    store->is_loading = false;
}

/* "CURSOR HAS_MORE", and entries. The cursor passes no line that is malformed. */
static void take_revocations(struct worker_store *store, struct slice text, bool is_closed)
{
    uint64_t cursor, has_more;
    bool is_sound = redis_take_number(&text, &cursor) && redis_take_number(&text, &has_more) &&
                    revocations_apply(store->is_loading ? &store->loaded : &store->revocations,
                                      text, time(NULL));
    bool has_changed = text.len && !store->is_loading;

    if (is_sound && !has_more && !is_closed) {
        has_changed |= store->is_loading;
        if (store->is_loading)
            finish_loading(store);
        store->heard_us = store->asked_us;
    }
    if (has_changed)
        store->revoked(store);
    if (is_sound)
        store->cursor = cursor;
    if (!is_sound)
        end_poll(store, "its list of revocations is damaged");
    else if (has_more)
        timer_start(&store->poll_timer, 0);
    else
        end_poll(store, is_closed ? STORE_CLOSED : "");
}

/* The state folder, which the supervisor reads. */

static void on_file_read(struct monitor_call *call, bool granted, struct slice answer)
{
    struct worker_store *store = CONTAINER_OF(call, struct worker_store, file_poll);
    uint64_t epoch;

    if (call->timed_out && store->heard_us) {
        timer_start(&store->poll_timer, 0);
        return;
    }
    if (!granted || !redis_take_number(&answer, &epoch)) {
        end_poll(store, granted ? REDIS_GARBLED : answer.ptr);
        return;
    }
    if (epoch != store->epoch)
        start_loading(store);
    store->epoch = epoch;
    take_revocations(store, answer, false);
}

static void poll_file(struct worker_store *store)
{
    AUTO_FREE char *question =
        mem_format("\n%" PRIu64 " %" PRIu64 "\n", store->epoch, store->cursor);

    store->file_poll.answered = on_file_read;
    monitor_call_send(&store->file_poll, store->loop, store->monitor_fd, MONITOR_CALL_REVOCATIONS,
                      slice_of(question), store->started ? STORE_CONNECT_MS : STORE_FOLDER_MS);
}

/* The table. */

struct copy {
    struct disk_job job;
    const struct budget_table *table;
    uint64_t epoch;
    struct debits debits;
};

bool worker_store_submit(struct worker_store *store, struct disk_job *job)
{
    if (store->disk.pending_count >= STORE_DISK_JOBS_MAX)
        return false;
    disk_thread_submit(&store->disk, job);
    return true;
}

static void write_copy(struct disk_job *job)
{
    struct copy *copy = CONTAINER_OF(job, struct copy, job);

    budget_table_set_epoch(copy->table, copy->epoch);
    FOR_EACH (debit, copy->debits)
        budget_table_copy(copy->table, debit);
}

static bool free_copy(struct disk_job *job, UNUSED struct error *error)
{
    struct copy *copy = CONTAINER_OF(job, struct copy, job);

    free(copy->debits.items);
    free(copy);
    return true;
}

/* One that is dropped is made good by the next, which has a total too. */
void worker_store_copy(struct worker_store *store, const struct debits *debits)
{
    struct copy *copy = NEW(struct copy);

    *copy = (struct copy){{write_copy, .done = free_copy}, &store->table, .epoch = store->epoch};
    FOR_EACH (debit, *debits)
        VEC_PUSH(copy->debits, *debit);
    if (!worker_store_submit(store, &copy->job))
        free_copy(&copy->job, NULL);
}

static void on_disk_finished(UNUSED evutil_socket_t fd, UNUSED short what, void *disk)
{
    disk_thread_collect(disk, NULL);
}

static bool open_disk(struct worker_store *store, struct error *error)
{
    if (!disk_thread_open(&store->disk, error))
        return false;
    event_assign(&store->disk_finished, store->loop->events, store->disk.wakeup,
                 EV_READ | EV_PERSIST, on_disk_finished, &store->disk);
    return event_add(&store->disk_finished, NULL) == 0 ||
           error_errno(error, "cannot watch a descriptor");
}

/* A store. */

static void set_epoch(struct worker_store *store, uint64_t epoch)
{
    store->epoch = epoch;
    worker_store_copy(store, &(struct debits){0});
}

const char *worker_store_run(struct worker_store *store, struct redis_call *call,
                             struct slice request)
{
    const char *problem = redis_problem(store->redis);

    if (!problem)
        redis_run(store->redis, call, store->epoch, store->changes, request);
    return problem;
}

void worker_store_note_reply(struct worker_store *store, const struct redis_reply *reply)
{
    if (!store->epoch)
        set_epoch(store, reply->epoch);
    if (reply->epoch == store->epoch)
        store->changes = reply->changes;
}

static void run_poll(struct worker_store *store, struct slice request,
                     void (*answered)(struct redis_call *call, const struct redis_reply *reply,
                                      const char *problem))
{
    store->poll.answered = answered;

    const char *problem = worker_store_run(store, &store->poll, request);

    if (problem)
        end_poll(store, problem);
}

/* After a failover the name may lead to another server, so any failure ends the connection. */
static void fail_poll(struct worker_store *store, const char *problem)
{
    if (!redis_problem(store->redis))
        redis_drop(store->redis, problem);
    end_poll(store, redis_problem(store->redis));
}

/* Writing back. One batch goes at a time. The new epoch is taken only at the end, so that the store
 * stays closed, and so that a failure on the way starts it all again. */

static void on_restored(struct redis_call *call, const struct redis_reply *reply,
                        const char *problem);

static void restore_revocations(struct worker_store *store)
{
    struct slice rest = buf_slice(&store->restore.revocations), line;
    AUTO_BUF struct buf request = {0};

    buf_add(&request, S("restore-revocations\n"));
    while (buf_len(&request) < STORE_BATCH_SIZE && slice_split(&rest, '\n', &line)) {
        buf_format(&request, "%.*s\n", SLICE_ARG(line));
        buf_consume(&store->restore.revocations, line.len + 1);
    }
    run_poll(store, buf_slice(&request), on_restored);
}

static void export_accounts(struct disk_job *job)
{
    struct worker_store *store = CONTAINER_OF(job, struct worker_store, restore.job);

    buf_add(&store->restore.request, S("restore-accounts\n"));
    store->restore.has_accounts =
        budget_table_export(&store->table, &store->restore.cursor, &store->restore.request);
}

static bool restore_accounts(struct disk_job *job, UNUSED struct error *error)
{
    struct worker_store *store = CONTAINER_OF(job, struct worker_store, restore.job);

    if (store->restore.has_accounts) {
        run_poll(store, buf_slice(&store->restore.request), on_restored);
    } else {
        buf_free(&store->restore.revocations);
        set_epoch(store, store->restore.epoch);
        store->changes = 0;
        start_loading(store);
        end_poll(store, STORE_CLOSED);
    }
    buf_free(&store->restore.request);
    return true;
}

static void on_restored(struct redis_call *call, UNUSED const struct redis_reply *reply,
                        const char *problem)
{
    struct worker_store *store = CONTAINER_OF(call, struct worker_store, poll);

    if (problem)
        fail_poll(store, problem);
    else if (buf_len(&store->restore.revocations))
        restore_revocations(store);
    else
        disk_thread_submit(&store->disk, &store->restore.job);
}

static void start_restoring(struct worker_store *store, uint64_t epoch)
{
    set_problem(store, STORE_CLOSED);
    store->losses++;
    store->restore.epoch = epoch;
    store->restore.job = (struct disk_job){.work = export_accounts, .done = restore_accounts};
    store->restore.cursor = 0;
    buf_clear(&store->restore.revocations);
    revocations_write(&store->restore.revocations, &store->revocations);
    revocations_write(&store->restore.revocations, &store->loaded);
    on_restored(&store->poll, NULL, NULL);
}

/* Polling. */

static void on_read(struct redis_call *call, const struct redis_reply *reply, const char *problem)
{
    struct worker_store *store = CONTAINER_OF(call, struct worker_store, poll);

    if (problem) {
        fail_poll(store, problem);
        return;
    }
    worker_store_note_reply(store, reply);
    if (reply->epoch == store->epoch)
        take_revocations(store, reply->text, reply->is_closed);
    else
        start_restoring(store, reply->epoch);
}

static void read_store(struct worker_store *store)
{
    AUTO_FREE char *request = mem_format("read %" PRIu64 " 1", store->cursor);

    store->asked_us = clock_us();
    run_poll(store, slice_of(request), on_read);
}

/* Entries that were taken back meanwhile may be gone without a trace, so all are read anew. */
static void on_connected(struct redis_call *call, UNUSED const struct redis_reply *reply,
                         const char *problem)
{
    struct worker_store *store = CONTAINER_OF(call, struct worker_store, poll);

    if (problem) {
        end_poll(store, problem);
        return;
    }
    start_loading(store);
    read_store(store);
}

static void on_poll_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct worker_store *store = argument;

    revocations_prune(&store->revocations, REVOCATIONS_PRUNED, time(NULL));
    if (!store->redis) {
        store->asked_us = clock_us();
        poll_file(store);
    } else if (redis_problem(store->redis)) {
        store->poll.answered = on_connected;
        redis_connect(store->redis, &store->poll);
    } else {
        read_store(store);
    }
}

bool worker_store_open(struct worker_store *store, struct error *error)
{
    evtimer_assign(&store->poll_timer, store->loop->events, on_poll_timer, store);
    if (store->table.is_on_disk && !open_disk(store, error))
        return false;
    if (store->settings->name) {
        store->redis = redis_new(store->loop, store->settings, store->monitor_fd);
        store->epoch = budget_table_epoch(&store->table);
    }
    if (store->redis || store->needs_revocations)
        timer_start(&store->poll_timer, 0);
    else
        STEAL(store->started)(store);
    return true;
}

void worker_store_close(struct worker_store *store)
{
    if (!store->loop)
        return;
    if (store->disk.is_open)
        event_del(&store->disk_finished);
    disk_thread_close(&store->disk);
    redis_free(store->redis);
    monitor_call_cancel(&store->file_poll);
    event_del(&store->poll_timer);
    revocations_free(&store->revocations);
    revocations_free(&store->loaded);
    buf_free(&store->restore.revocations);
}
