#include "supervisor/worker_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/print.h"
#include "ipc/order.h"
#include "supervisor/state.h"

/* A new worker is sent a reloaded unit as any other, and once it has started, again as a reload. */
static bool is_behind(const struct worker_process *worker, const struct unit *unit)
{
    return unit->kind != UNIT_CA && unit->kind != UNIT_SETTINGS &&
           (unit->installed != unit->good || (unit->is_unannounced && worker->has_started));
}

static void compose_unit(struct worker_process *worker, struct unit *unit)
{
    static const char types[] = {[UNIT_TENANT] = ORDER_PUT,
                                 [UNIT_TOKENS] = ORDER_TOKENS,
                                 [UNIT_ADMIT] = ORDER_ADMIT,
                                 [UNIT_CERTIFICATE] = ORDER_CERTIFICATE};
    struct buf *body = &worker->order.body;

    worker->order.type = types[unit->kind];
    worker->announced = worker->has_started ? unit : NULL;
    worker->replaced = unit->installed;
    unit->installed = version_hold(unit->good);
    pack_number(body, worker->has_started);
    if (unit->kind == UNIT_TENANT) {
        pack_string(body, units_name_of(&worker->supervisor->units, unit->good));
        pack_number(body, unit->good->generation);
    }
    buf_add(body, buf_slice(&unit->good->for_worker));
}

/* Orders are not queued, but made from the units as they are now. So a version that has been
 * overtaken is never sent. A name is dropped before another tenant can be put under it. */
static void compose_next(struct worker_process *worker)
{
    struct units *units = &worker->supervisor->units;
    const struct worker_setup *setup = &worker->supervisor->setup;

    if (worker->has_started && worker->stage_sent < worker->stage) {
        worker->order.type = ORDER_DRAIN;
        worker->stage_sent = worker->stage;
        pack_number(&worker->order.body, worker->stage);
        pack_number(&worker->order.body, worker->patience_ms);
        return;
    }
    if (units->dropped_names.count) {
        AUTO_FREE char *name = units->dropped_names.items[--units->dropped_names.count];

        worker->order.type = ORDER_DROP;
        pack_string(&worker->order.body, name);
        return;
    }
    FOR_EACH (unit, *units) {
        if (is_behind(worker, unit)) {
            compose_unit(worker, unit);
            return;
        }
    }
    if (added_rules_compose(&worker->supervisor->added_rules, worker->has_started, &worker->order))
        return;
    if (!worker->has_started) {
        worker->order.type = ORDER_START;
        worker_setup_pack(&worker->order, setup);
        worker->has_started = true;
        worker->ports_sent = 0;
    } else if (worker->ports_sent < setup->ports.count) {
        worker->order.type = ORDER_PORT;
        worker_setup_pack_port(&worker->order, &setup->ports.items[worker->ports_sent++]);
    }
}

/* A worker that cannot be sent an order is ended, and so replaced. */
static void send_order(struct worker_process *worker)
{
    enum message_progress progress = message_send(worker->orders.fd, &worker->order);

    if (progress == MESSAGE_BROKEN && errno != EPIPE)
        kill(worker->pid, SIGKILL);
    worker->order_is_sent = progress != MESSAGE_WAITS;
    worker->orders.events = worker->order_is_sent ? POLLIN : POLLOUT;
}

void worker_process_update(struct worker_process *worker)
{
    if (!worker->pid || worker->order.type || worker->is_stopping)
        return;
    compose_next(worker);
    if (!worker->order.type)
        return;
    poll_timer_start(&worker->deadline, WORKER_ORDER_MS);
    send_order(worker);
}

static void forget_order(struct worker_process *worker)
{
    message_clear(&worker->order);
    version_release(&worker->replaced);
    worker->announced = NULL;
    worker->deadline.due_us = 0;
}

static void close_sockets(struct worker_process *worker)
{
    fd_close(&worker->orders.fd);
    fd_close(&worker->calls.fd);
}

bool worker_process_spawn(struct worker_process *worker, struct error *error)
{
    struct worker_sockets sockets;

    worker->is_requested = fork_server_request(&worker->fork_server, &sockets, error);
    worker->orders.fd = sockets.orders;
    worker->calls.fd = sockets.monitor;
    return worker->is_requested;
}

static bool learn_pid(struct worker_process *worker, struct error *error)
{
    worker->pid = fork_server_answer(&worker->fork_server, error);
    worker->is_requested = false;
    worker->started_us = clock_us();
    worker->orders.events = POLLIN;
    return worker->pid != 0;
}

static void write_loss(struct disk_job *job)
{
    struct worker_process *worker = CONTAINER_OF(job, struct worker_process, record_loss);

    audit_record_worker_lost(worker->supervisor->log, worker->lost_status);
    supervisor_flush_log(worker->supervisor);
}

static bool replace(struct disk_job *job, struct error *error)
{
    struct worker_process *worker = CONTAINER_OF(job, struct worker_process, record_loss);
    struct supervisor *supervisor = worker->supervisor;
    int status = worker->lost_status;

    if (worker->stage != STAGE_SERVING || worker->is_stopping)
        return true;
    if (WIFEXITED(status) && WEXITSTATUS(status) == WORKER_UNCONFINED)
        return error_set(error, "the proxy's worker cannot be confined, so keymoat stops");
    if (WIFEXITED(status) && WEXITSTATUS(status) == WORKER_WITHOUT_STORE)
        return error_set(error, "this server cannot use its store, so the one that it was to "
                                "replace goes on; to replace it anyway, stop it first");
    if (clock_us() - worker->started_us > WORKER_HEALTHY_MS * UINT64_C(1000))
        worker->restarts = 0;
    if (worker->restarts++ == WORKER_RESTARTS_MAX)
        return error_set(error, "the proxy's worker has died %u times in a row, so keymoat stops",
                         worker->restarts);
    print_line(PRINT_ERROR,
               "the proxy's worker died (%s) and is being restarted; open connections were lost",
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    FOR_EACH (unit, supervisor->units)
        version_release(&unit->installed);
    supervisor->added_rules.sent = 0;
    worker->has_started = worker->is_serving = false;
    if (!worker_process_spawn(worker, error) || !learn_pid(worker, error))
        return false;
    worker_process_update(worker);
    return true;
}

/* Its socket closes as it exits, and by then its status is settled. A worker that has only closed
 * the socket, or has sent nonsense on it, is of no more use. */
static void on_lost(struct worker_process *worker)
{
    kill(worker->pid, SIGKILL);
    waitpid(worker->pid, &worker->lost_status, 0);
    worker->pid = 0;
    close_sockets(worker);
    forget_order(worker);
    if (worker->stage != STAGE_SERVING && worker->lost_status == 0)
        return;
    worker->supervisor->counters->lost_workers++;
    disk_thread_submit(&worker->supervisor->disk, &worker->record_loss);
}

static bool on_orders_socket(void *owner, UNUSED struct error *error)
{
    struct worker_process *worker = owner;
    char acknowledged;

    if (worker->order.type && !worker->order_is_sent) {
        send_order(worker);
        return true;
    }

    ssize_t count = recv(worker->orders.fd, &acknowledged, 1, MSG_DONTWAIT);

    if (count < 0 && errno == EAGAIN)
        return true;
    if (count != 1 || !worker->order.type || acknowledged != worker->order.type) {
        on_lost(worker);
        return true;
    }
    if (worker->announced && worker->announced->installed == worker->announced->good)
        worker->announced->is_unannounced = false;
    worker->is_serving |= acknowledged == ORDER_START;
    if (acknowledged == ORDER_ALLOW)
        added_rules_acknowledge(&worker->supervisor->added_rules);
    forget_order(worker);
    worker_process_update(worker);
    return true;
}

static bool on_deadline(void *owner, UNUSED struct error *error)
{
    struct worker_process *worker = owner;

    print_line(PRINT_ERROR, "the proxy's worker has not carried out an order in %d s",
               WORKER_ORDER_MS / 1000);
    on_lost(worker);
    return true;
}

static bool on_call(void *owner, UNUSED struct error *error)
{
    struct worker_process *worker = owner;

    monitor_receive(&worker->supervisor->monitor, &worker->calls);
    return true;
}

bool worker_process_open(struct worker_process *worker, struct supervisor *supervisor,
                         const struct worker_shared *shared, struct error *error)
{
    *worker = (struct worker_process){
        .supervisor = supervisor,
        .orders = {-1, 0, on_orders_socket, worker},
        .calls = {-1, POLLIN, on_call, worker},
        .deadline = {.expired = on_deadline, .owner = worker},
        .record_loss = {.work = write_loss, .done = replace},
    };
    return fork_server_start(&worker->fork_server, shared, error);
}

bool worker_process_start(struct worker_process *worker, struct error *error)
{
    struct poll_loop *loop = &worker->supervisor->loop;

    if (!worker->is_requested && !worker_process_spawn(worker, error))
        return false;
    poll_loop_add(loop, &worker->orders);
    poll_loop_add(loop, &worker->calls);
    poll_loop_add_timer(loop, &worker->deadline);
    if (!learn_pid(worker, error))
        return false;
    worker_process_update(worker);
    return true;
}

void worker_process_drain(struct worker_process *worker, enum stage stage)
{
    if (stage > worker->stage)
        worker->stage = stage;
    worker_process_update(worker);
}

bool worker_process_has_drained(const struct worker_process *worker)
{
    return worker->stage != STAGE_SERVING && !worker->pid;
}

void worker_process_pause(struct worker_process *worker, bool is_paused)
{
    if (worker->pid)
        kill(worker->pid, is_paused ? SIGSTOP : SIGCONT);
    if (worker->order.type)
        poll_timer_start(&worker->deadline, WORKER_ORDER_MS);
}

void worker_process_dismiss(struct worker_process *worker)
{
    struct error ignored;

    if (worker->is_requested)
        learn_pid(worker, &ignored);
    if (worker->pid && !worker->is_stopping) {
        /* SIGCONT goes first: later, it could cancel the stop that LeakSanitizer waits for. */
        kill(worker->pid, SIGCONT);
        shutdown(worker->orders.fd, SHUT_WR); /* its own end closes when it exits */
    }
    fork_server_dismiss(&worker->fork_server);
    worker->is_stopping = true;
}

void worker_process_stop(struct worker_process *worker)
{
    if (!worker->supervisor)
        return;
    worker_process_dismiss(worker);
    if (worker->pid) {
        if (poll(&(struct pollfd){.fd = worker->orders.fd}, 1, WORKER_STOP_MS) != 1)
            kill(worker->pid, SIGKILL);
        waitpid(worker->pid, NULL, 0);
        worker->pid = 0;
    }
    close_sockets(worker);
    forget_order(worker);
    fork_server_stop(&worker->fork_server);
}
