#include "supervisor/reload.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/print.h"
#include "supervisor/export_env.h"
#include "supervisor/tenant_watch.h"

/* Each lane has children of its own, so that a revocation never waits for a tenant's load, nor a
 * change for the retries of broken tenants. */
enum lane {
    LANE_ACCESS,
    LANE_CHANGES,
    LANE_RETRIES,
    LANE_COUNT
};

static const size_t children_in_lane[LANE_COUNT] = {1, LOADS_MAX, 1};

/* A child, which loads some units in turn and sends back a version of each. */
struct batch {
    struct reload *reload;
    enum lane lane;
    VEC(struct batch_item {
        struct unit *unit;
        enum unit_due due;
    })
    items;
    size_t done;
    struct disk_job start;
    pid_t pid;
    struct watcher results;
    struct message result;
    uint64_t since_us; /* when it began on the unit that it is loading */
    LIST_ENTRY(batch) link;
};

struct reload {
    struct supervisor *supervisor;
    const struct unit_source *source;
    const char *export_folder;
    struct file_watch watch;
    struct tenant_watch tenants;
    LIST_HEAD(, batch) batches;
    size_t running[LANE_COUNT];
    bool is_closing;
};

/* Of a failure, or with no error, of a removal. */
struct pending_record {
    struct disk_job job;
    struct supervisor *supervisor;
    char *policy, *error;
    const char *part;
};

static void write_record(struct disk_job *job)
{
    struct pending_record *record = CONTAINER_OF(job, struct pending_record, job);

    audit_record_reload(
        record->supervisor->log,
        &(struct audit_reload){record->policy, record->part, NULL, record->error, !record->error});
    supervisor_flush_log(record->supervisor);
}

static bool free_record(struct disk_job *job, UNUSED struct error *error)
{
    struct pending_record *record = CONTAINER_OF(job, struct pending_record, job);

    free(record->policy);
    free(record->error);
    free(record);
    return true;
}

void reload_report_failure(struct supervisor *supervisor, const struct unit *unit,
                           const char *problem)
{
    static const struct {
        const char *part, *subject;
    } kinds[] = {
        [UNIT_TENANT] = {NULL, "the policy in force is"},
        [UNIT_TOKENS] = {AUDIT_PART_TOKENS, "the token key and revoked list in force are"},
        [UNIT_ADMIT] = {AUDIT_PART_ADMIT, "the 'admit' in force is"},
        [UNIT_CERTIFICATE] = {AUDIT_PART_CERTIFICATE, "the certificate in force is"},
        [UNIT_CA] = {AUDIT_PART_CA, "the CA in force is"},
        [UNIT_SETTINGS] = {NULL, "the settings in force are"},
    };
    enum unit_kind kind = unit ? unit->kind : UNIT_TENANT;
    const char *name = unit && unit->good ? unit->good->name : unit ? unit->stated_name : NULL;
    struct pending_record *record = NEW(struct pending_record);

    if (!supervisor->units.are_chosen_by_name || kind == UNIT_SETTINGS)
        name = NULL;
    if (name && !unit->good)
        print_line(PRINT_ERROR, "the policy %s is left out until it loads: %s", name, problem);
    else
        print_line(PRINT_ERROR, "%s kept%s%s: %s", kinds[kind].subject, name ? " for " : "",
                   name ? name : "", problem);
    supervisor->counters->failed_reloads++;
    *record = (struct pending_record){{.work = write_record, .done = free_record},
                                      supervisor,
                                      name ? mem_strdup(name) : NULL,
                                      mem_strdup(problem),
                                      kinds[kind].part};
    disk_thread_submit(&supervisor->disk, &record->job);
}

void reload_report_removal(struct supervisor *supervisor, const char *name)
{
    struct pending_record *record = NEW(struct pending_record);

    print_line(PRINT_NOTICE, "removed the policy %s, whose file is gone", name);
    *record = (struct pending_record){
        {.work = write_record, .done = free_record}, supervisor, .policy = mem_strdup(name)};
    disk_thread_submit(&supervisor->disk, &record->job);
}

static void check_server_settings(const struct reload *reload, const struct tenant *tenant,
                                  struct version *version)
{
    const struct supervisor *supervisor = reload->supervisor;
    const struct address_range *pool = &supervisor->setup.dns_pool;
    const struct address_range *wanted = &tenant->config->server.dns_pool;
    struct error error;

    if (wanted->prefix != pool->prefix || !address_in_range(&wanted->base, pool))
        version->error = mem_strdup("'dns_pool' has changed, which takes a restart");
    else if (reload->export_folder &&
             !export_write(reload->export_folder, supervisor->authority, tenant, &error))
        print_line(PRINT_ERROR, "what is exported is out of date: %s", error.text);
}

static _Noreturn void load_in_child(const struct batch *batch, int socket)
{
    const struct reload *reload = batch->reload;
    struct tool_answers answers = {0};
    enum message_progress progress = MESSAGE_DONE;

    for (size_t i = 0; i < batch->items.count && progress == MESSAGE_DONE; i++) {
        const struct unit *unit = batch->items.items[i].unit;
        CLEANUP(message_clear) struct message result = {.type = 'v'};
        AUTO_TENANT struct tenant *tenant = NULL;
        struct version *version =
            batch->items.items[i].due == DUE_CHANGE ? unit_restamp(unit) : NULL;

        if (!version)
            version = unit_load(unit, reload->source, &answers, &tenant);
        if (tenant && units_is_first_tenant(&reload->supervisor->units, unit))
            check_server_settings(reload, tenant, version);
        version_pack(&result.body, version);
        version_release(&version);
        while ((progress = message_send(socket, &result)) == MESSAGE_WAITS)
            poll(&(struct pollfd){socket, POLLOUT, 0}, 1, -1);
    }
    _exit(EXIT_SUCCESS);
}

/* A retry that fails as before is not reported again. */
static void accept_next(struct batch *batch, struct version *version)
{
    struct supervisor *supervisor = batch->reload->supervisor;
    struct batch_item item = batch->items.items[batch->done++];
    struct unit *unit = item.unit;
    AUTO_FREE char *last_error = mem_strdup(unit->latest->error ? unit->latest->error : "");

    unit->is_loading = false;
    unit->handovers = 0;
    batch->since_us = clock_us();
    if (unit->kind == UNIT_VACANT) {
        version_release(&version);
        return;
    }
    if (units_accept(&supervisor->units, unit, version, item.due == DUE_SIGNAL)) {
        unit->is_unannounced |= unit->good == version;
    } else {
        unit->retry_us = clock_us() + RELOAD_RETRY_MS * UINT64_C(1000);
        if (item.due != DUE_RETRY || strcmp(last_error, version->error) != 0)
            reload_report_failure(supervisor, unit, version->error);
    }
    for (struct unit *dropped; (dropped = units_drop_outdated(&supervisor->units, unit));) {
        AUTO_FREE char *problem =
            mem_format("a file that it shares has changed, and %s", dropped->latest->error);

        reload_report_failure(supervisor, dropped, problem);
    }
    worker_process_update(&supervisor->worker);
}

/* Make the units from `first` on due again, for another child. */
static void give_back(struct batch *batch, size_t first)
{
    while (batch->items.count > first) {
        struct batch_item item = batch->items.items[--batch->items.count];

        item.unit->is_loading = false;
        item.unit->handovers++;
        item.unit->due = MAX(item.unit->due, item.due);
    }
}

/* The unit that was being loaded fails for `problem`, and those after it are due again. */
static void end_batch(struct batch *batch, const char *problem)
{
    struct reload *reload = batch->reload;

    if (batch->pid > 0) {
        kill(batch->pid, SIGKILL);
        VEC_PUSH(reload->supervisor->killed, batch->pid);
        supervisor_reap(reload->supervisor);
    }
    if (batch->done < batch->items.count && !reload->is_closing) {
        struct version *version = version_new();

        version->error = mem_strdup(problem);
        accept_next(batch, version);
    }
    give_back(batch, batch->done);
    poll_loop_remove(&reload->supervisor->loop, &batch->results);
    fd_close(&batch->results.fd);
    message_clear(&batch->result);
    reload->running[batch->lane]--;
    LIST_REMOVE(batch, link);
    free(batch->items.items);
    free(batch);
}

static void start_due(struct reload *reload);

static bool on_result(void *owner, UNUSED struct error *error)
{
    struct batch *batch = owner;
    struct reload *reload = batch->reload;
    enum message_progress progress = message_receive(batch->results.fd, &batch->result);

    if (progress == MESSAGE_WAITS)
        return true;

    struct version *version =
        progress == MESSAGE_DONE ? version_unpack(buf_slice(&batch->result.body)) : NULL;

    message_clear(&batch->result);
    if (version)
        accept_next(batch, version);
    if (!version || batch->done == batch->items.count) {
        end_batch(batch, "the process that was loading it died");
        start_due(reload);
    }
    return true;
}

static bool start_child(struct disk_job *job, UNUSED struct error *error)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, start);
    int ends[2] = {-1, -1};

    batch->pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0
                     ? supervisor_fork(batch->reload->supervisor, "keymoat-load", ends[1])
                     : -1;
    if (batch->pid == 0)
        load_in_child(batch, ends[1]);
    fd_close(&ends[1]);
    batch->results.fd = ends[0];
    batch->since_us = clock_us();
    if (batch->pid < 0) {
        AUTO_FREE char *problem = mem_format("cannot start a process to load it: %m");

        end_batch(batch, problem);
    }
    return true;
}

static bool is_due_in(const struct unit *unit, enum lane lane)
{
    bool is_policy = unit->kind == UNIT_TENANT || unit->kind == UNIT_SETTINGS;
    enum lane own = !is_policy ? LANE_ACCESS : unit->due == DUE_RETRY ? LANE_RETRIES : LANE_CHANGES;

    return unit->kind != UNIT_VACANT && unit->due != DUE_NOT && !unit->is_loading && own == lane;
}

static void start_batch(struct reload *reload, enum lane lane)
{
    struct supervisor *supervisor = reload->supervisor;
    struct batch *batch = NEW(struct batch);

    FOR_EACH (unit, supervisor->units) {
        if (is_due_in(unit, lane)) {
            VEC_PUSH(batch->items, (struct batch_item){unit, unit->due});
            unit->due = DUE_NOT;
            unit->is_loading = true;
        }
    }
    if (batch->items.count == 0) {
        free(batch);
        return;
    }
    batch->reload = reload;
    batch->lane = lane;
    batch->results = (struct watcher){-1, POLLIN, on_result, batch};
    batch->start = (struct disk_job){.done = start_child, .is_exclusive = true};
    reload->running[lane]++;
    LIST_INSERT_HEAD(&reload->batches, batch, link);
    poll_loop_add(&supervisor->loop, &batch->results);
    disk_thread_submit(&supervisor->disk, &batch->start);
}

static void start_due(struct reload *reload)
{
    for (enum lane lane = 0; lane < LANE_COUNT && !reload->is_closing; lane++)
        if (reload->running[lane] < children_in_lane[lane])
            start_batch(reload, lane);
}

/* Units do not wait behind a slow one. But every child might be as slow, if it is a tool that they
 * all ask, so a unit is handed over only a few times. */
static void check_progress(struct batch *batch, uint64_t now_us)
{
    uint64_t waited_ms = (now_us - batch->since_us) / 1000;
    size_t next = batch->done + 1;

    if (waited_ms >= LOAD_MS)
        end_batch(batch, "loading it took more than " LOAD_MS_TEXT);
    else if (waited_ms >= LOAD_SLOW_MS && next < batch->items.count &&
             batch->items.items[next].unit->handovers < LOADS_MAX - 1)
        give_back(batch, next);
}

/* A load may fail for more than its files, hence the retries. */
static bool on_looked(void *owner, UNUSED struct error *error)
{
    struct reload *reload = owner;
    uint64_t now_us = clock_us();

    for (struct batch *batch = LIST_FIRST(&reload->batches), *next; batch; batch = next) {
        next = LIST_NEXT(batch, link);
        if (!batch->start.is_pending)
            check_progress(batch, now_us);
    }
    if (reload->watch.folder && !reload->is_closing)
        tenant_watch_follow(&reload->tenants, &reload->watch, reload->supervisor);
    FOR_EACH (unit, reload->supervisor->units)
        if (unit->latest->error && !unit->is_loading && !unit->due && now_us >= unit->retry_us)
            unit->due = DUE_RETRY;
    start_due(reload);
    return true;
}

struct reload *reload_open(struct supervisor *supervisor, const struct unit_source *source,
                           const char *export_folder, struct error *error)
{
    struct reload *reload = NEW(struct reload);

    *reload = (struct reload){
        .supervisor = supervisor,
        .source = source,
        .export_folder = export_folder,
        .watch = {&supervisor->units, on_looked, reload,
                  source->named ? source->named->folder : NULL},
    };
    FOR_EACH (unit, supervisor->units)
        unit->retry_us = clock_us() + RELOAD_RETRY_MS * UINT64_C(1000);
    if (reload->watch.folder)
        tenant_watch_open(&reload->tenants, &source->named->in_folder);
    if (file_watch_open(&reload->watch, &supervisor->loop, error))
        return reload;
    reload_close(reload);
    return NULL;
}

void reload_all(struct reload *reload)
{
    FOR_EACH (unit, reload->supervisor->units)
        unit->due = DUE_SIGNAL;
    start_due(reload);
}

/* The supervisor's disk thread is closed by now, so no child is yet to start. */
void reload_close(struct reload *reload)
{
    if (!reload)
        return;
    reload->is_closing = true;
    file_watch_close(&reload->watch);
    for (struct batch *batch = LIST_FIRST(&reload->batches), *next; batch; batch = next) {
        next = LIST_NEXT(batch, link);
        end_batch(batch, NULL);
    }
    tenant_watch_close(&reload->tenants);
    free(reload);
}
