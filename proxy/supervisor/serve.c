#include "supervisor/serve.h"

#include <sys/param.h>

#include "supervisor/main_loop.h"
#include "supervisor/reload.h"

struct server {
    struct supervisor *supervisor;
    const struct serve_options *options;
    struct reload *reload; /* NULL if it is sealed */
    struct poll_timer drain_deadline, listen_deadline;
    bool was_signalled, must_stop;
};

static bool is_gateway(const struct server *server)
{
    return server->options->takeover->names[ROLE_PROXY] != NULL;
}

/* This process lets go of the proxy port first. The worker can then empty the backlog and close the
 * socket in one step, and a successor that shares the socket notices nothing. */
static void drain(struct server *server, enum stage stage)
{
    struct supervisor *supervisor = server->supervisor;

    if (supervisor->worker.stage == STAGE_SERVING) {
        poll_timer_start(&server->drain_deadline, server->options->drain_ms);
        poll_timer_start(&server->listen_deadline,
                         MIN(DRAIN_LISTEN_MS, server->options->drain_ms / 2));
    }
    if (stage >= STAGE_CLOSED && supervisor->worker.is_serving)
        fd_close(&supervisor->setup.proxy_port.listener);
    worker_process_drain(&supervisor->worker, stage);
}

static bool on_drain_deadline(void *server, UNUSED struct error *error)
{
    ((struct server *)server)->must_stop = true;
    return true;
}

static bool on_listen_deadline(void *server, UNUSED struct error *error)
{
    print_line(PRINT_NOTICE,
               "waiting for what is under way, until --drain has passed; a second signal cuts it");
    drain(server, STAGE_CLOSED);
    return true;
}

static void on_replaced(void *owner)
{
    struct server *server = owner;

    print_line(PRINT_NOTICE, "another server has taken over, so this one drains");
    drain(server, STAGE_REPLACED);
    if (server->supervisor->worker.is_serving)
        fd_close(&server->supervisor->setup.admin);
}

/* SIGINT comes from a person, who has no balancer to wait for. A second signal does not wait. */
static void stop(struct server *server, bool is_patient)
{
    server->must_stop = server->was_signalled;
    server->was_signalled = true;
    if (!is_patient)
        server->supervisor->worker.patience_ms = 0;
    drain(server, is_patient ? STAGE_DRAINING : STAGE_CLOSED);
}

static void on_signal(void *context, const struct signalfd_siginfo *info)
{
    struct server *server = context;

    if (info->ssi_signo == SIGHUP && server->reload)
        reload_all(server->reload);
    else if (info->ssi_signo == SIGHUP)
        reload_report_failure(server->supervisor, NULL,
                              "it is sealed, and only a restart changes it");
    else if (info->ssi_signo != SIGCHLD)
        stop(server, info->ssi_signo == SIGTERM);
}

/* This is asked after each turn of the loop. */
static bool is_done(const void *context)
{
    const struct server *server = context;
    const struct worker_process *worker = &server->supervisor->worker;

    if (worker->is_serving && worker->stage == STAGE_SERVING)
        takeover_commit(server->options->takeover);
    return server->must_stop || worker_process_has_drained(worker);
}

static bool start(struct server *server, const struct serve_options *options, struct error *error)
{
    struct supervisor *supervisor = server->supervisor;

    FOR_EACH (unit, supervisor->units)
        if (!unit->good)
            reload_report_failure(supervisor, unit, unit->latest->error);
    poll_loop_add_timer(&supervisor->loop, &server->drain_deadline);
    poll_loop_add_timer(&supervisor->loop, &server->listen_deadline);
    supervisor->worker.patience_ms = options->drain_ms;
    if (is_gateway(server))
        takeover_offer(options->takeover, on_replaced, server);
    return (options->sealed || (server->reload = reload_open(supervisor, options->source,
                                                             options->export_folder, error))) &&
           main_loop_start(supervisor, error);
}

bool serve_until_stopped(struct supervisor *supervisor, const struct serve_options *options,
                         struct error *error)
{
    struct server server = {.supervisor = supervisor,
                            .options = options,
                            .drain_deadline = {.expired = on_drain_deadline, .owner = &server},
                            .listen_deadline = {.expired = on_listen_deadline, .owner = &server}};
    const struct main_loop_owner owner = {(const int[]){SIGCHLD, SIGHUP, SIGINT, SIGTERM, 0},
                                          on_signal, is_done, &server};
    bool served = main_loop_open(supervisor, &owner, error) && start(&server, options, error) &&
                  main_loop_run(supervisor, error);

    fd_close(&supervisor->setup.proxy_port.listener);
    fd_close(&supervisor->setup.admin);
    main_loop_close(supervisor);
    reload_close(server.reload);
    return served;
}
