#include "supervisor/main_loop.h"

#include "audit/signer.h"
#include "base/print.h"

static void keep_up(struct disk_job *job)
{
    struct supervisor *supervisor = CONTAINER_OF(job, struct supervisor, upkeep);

    resolver_file_refresh(&supervisor->hosts);
    resolver_file_refresh(&supervisor->resolv_conf);
    remote_token_update_copy(&supervisor->setup.remote.token);
    supervisor->log_upkeep.settings = &supervisor->upkeep_settings->audit;
    log_upkeep_step(&supervisor->log_upkeep);
}

static bool on_kept_up(struct disk_job *job, struct error *error)
{
    struct supervisor *supervisor = CONTAINER_OF(job, struct supervisor, upkeep);

    version_release(&supervisor->upkeep_settings);
    supervisor->log_is_full.events = POLLIN;
    return !supervisor->log_upkeep.is_broken ||
           error_set(error, "the audit log cannot go on, so keymoat stops");
}

static bool start_upkeep(void *owner, UNUSED struct error *error)
{
    struct supervisor *supervisor = owner;

    poll_timer_start(&supervisor->upkeep_timer, AUDIT_CHECKPOINT_MS);
    print_retry();
    if (supervisor->upkeep.is_pending)
        return true;
    supervisor->log_is_full.events = 0; /* the job drains it */
    supervisor->upkeep_settings = version_hold(supervisor->units.server_settings);
    disk_thread_submit(&supervisor->disk, &supervisor->upkeep);
    return true;
}

static bool on_signal(void *owner, UNUSED struct error *error)
{
    struct supervisor *supervisor = owner;
    struct signalfd_siginfo info = signals_take(supervisor->signals.fd);

    if (info.ssi_signo == SIGCHLD)
        supervisor_reap(supervisor);
    if (info.ssi_signo)
        supervisor->owner->on_signal(supervisor->owner->context, &info);
    return true;
}

bool main_loop_open(struct supervisor *supervisor, const struct main_loop_owner *owner,
                    struct error *error)
{
    file_refuse_new_pipes();
    supervisor->owner = owner;
    supervisor->signals =
        (struct watcher){signals_hold(owner->signals, error), POLLIN, on_signal, supervisor};
    poll_loop_add(&supervisor->loop, &supervisor->signals);
    return supervisor->signals.fd >= 0 && poll_loop_add_disk(&supervisor->loop, &supervisor->disk,
                                                             &supervisor->disk_finished, error);
}

bool main_loop_start(struct supervisor *supervisor, struct error *error)
{
    supervisor->upkeep = (struct disk_job){.work = keep_up, .done = on_kept_up};
    supervisor->upkeep_timer = (struct poll_timer){.expired = start_upkeep, .owner = supervisor};
    supervisor->log_is_full =
        (struct watcher){audit_log_wakeup_fd(supervisor->log), POLLIN, start_upkeep, supervisor};
    poll_loop_add(&supervisor->loop, &supervisor->log_is_full);
    poll_loop_add_timer(&supervisor->loop, &supervisor->upkeep_timer);
    poll_timer_start(&supervisor->upkeep_timer, AUDIT_CHECKPOINT_MS);
    print_never_wait();
    supervisor->setup.uses_crlf = print_uses_crlf();
    return worker_process_start(&supervisor->worker, error);
}

bool main_loop_run(struct supervisor *supervisor, struct error *error)
{
    while (!supervisor->owner->is_done(supervisor->owner->context))
        if (!poll_loop_turn(&supervisor->loop, error))
            return false;
    return true;
}

/* With the disk thread idle, this one may take its place. */
void main_loop_sync(struct supervisor *supervisor)
{
    disk_thread_await_idle(&supervisor->disk);
    supervisor->log_upkeep.settings = &supervisor->units.server_settings->audit;
    log_upkeep_step(&supervisor->log_upkeep);
}

void main_loop_close(struct supervisor *supervisor)
{
    worker_process_dismiss(&supervisor->worker);
    disk_thread_close(&supervisor->disk);
    worker_process_stop(&supervisor->worker);
    monitor_finish(&supervisor->monitor);
    questions_refuse_all(&supervisor->questions, "keymoat is stopping");
    control_server_close(&supervisor->control);
    if (supervisor->owner)
        fd_close(&supervisor->signals.fd);
}
