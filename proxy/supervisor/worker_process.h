/* The worker as a process: starting it, giving it its orders (ipc/order.h), replacing it if it dies
 * or fails to acknowledge one, and stopping it. The listeners stay open here meanwhile, so that
 * connections wait for the next worker. */
#pragma once

#include "base/disk_thread.h"
#include "ipc/message.h"
#include "ipc/order.h"
#include "supervisor/fork_server.h"
#include "supervisor/poll_loop.h"
#include "supervisor/units.h"

struct supervisor;

/* Zeroed, there is none. */
struct worker_process {
    struct supervisor *supervisor;
    struct fork_server fork_server;
    bool is_requested; /* of the fork server, whose answer is yet to be read */
    pid_t pid;         /* or 0 */
    uint64_t started_us;
    unsigned restarts;

    struct watcher orders; /* the worker runs for as long as this end is open */
    struct watcher calls;  /* its monitor calls */
    struct message order;  /* until it is acknowledged; its type is 0 while there is none */
    bool order_is_sent;
    struct poll_timer deadline;
    struct unit *announced;   /* whose reload that order brings; or NULL */
    struct version *replaced; /* what the worker goes by until it has carried that order out */
    bool has_started;
    bool is_serving; /* it has carried out ORDER_START */
    size_t ports_sent;

    enum stage stage, stage_sent;
    unsigned patience_ms; /* see worker/drain.h */
    bool is_stopping;
    struct disk_job record_loss;
    int lost_status;
};

/* Start the fork server. Call it before anything is loaded. */
MUST_USE bool worker_process_open(struct worker_process *worker, struct supervisor *supervisor,
                                  const struct worker_shared *shared, struct error *error);

/* Have a worker forked, without waiting. It confines itself, and then awaits its orders. */
MUST_USE bool worker_process_spawn(struct worker_process *worker, struct error *error);

/* Spawn it if that is not done. Send it every unit, and then the supervisor's `setup`. */
MUST_USE bool worker_process_start(struct worker_process *worker, struct error *error);

/* Call it when a unit has a new version, or a rule or a port has been added. */
void worker_process_update(struct worker_process *worker);

/* Have it finish what is under way, and end. It is not replaced after that. An earlier stage than
 * it has reached changes nothing. */
void worker_process_drain(struct worker_process *worker, enum stage stage);
bool worker_process_has_drained(const struct worker_process *worker);

/* Stop or continue it. The time for which it is stopped does not count against it. */
void worker_process_pause(struct worker_process *worker, bool is_paused);

/* Tell it to end now, and do not wait. */
void worker_process_dismiss(struct worker_process *worker);

/* Let it record what was under way, and wait for it. */
void worker_process_stop(struct worker_process *worker);
