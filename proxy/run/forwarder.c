#include "run/forwarder.h"

#include <errno.h>

#include "frontend/admin.h"
#include "frontend/local_proxy.h"
#include "supervisor/signals.h"

struct forwarder {
    struct forwarder_options *options;
    struct worker_context context;
    struct event signals, check;
    uint64_t stop_by_us;
};

static void begin_drain(struct forwarder *forwarder)
{
    forwarder->context.draining = true;
    forwarder->stop_by_us = clock_us() + forwarder->options->drain_ms * UINT64_C(1000);
    timer_start(&forwarder->check, 0);
}

static void on_signal(evutil_socket_t signals, UNUSED short what, void *argument)
{
    struct forwarder *forwarder = argument;

    if (!signals_take(signals).ssi_signo || forwarder->options->command)
        return;
    if (forwarder->context.draining) /* A second one does not wait. */
        forwarder->context.loop.stopping = true;
    else
        begin_drain(forwarder);
}

/* The command is no child of this process, and not every sandbox's kernel has pidfd_open(). New
 * connections are still taken during a drain, as their clients have no other way out. */
static void on_check(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct forwarder *forwarder = argument;
    struct worker_context *context = &forwarder->context;

    timer_start(&forwarder->check, FORWARDER_CHECK_MS);
    if (context->draining)
        context->loop.stopping |=
            (context->client_count == 0 && streams_are_flushed(&context->loop)) ||
            clock_us() >= forwarder->stop_by_us;
    else if (kill(forwarder->options->command, 0) != 0 && errno == ESRCH)
        begin_drain(forwarder);
}

static bool run_loop(struct forwarder *forwarder, int signals, struct error *error)
{
    struct loop *loop = &forwarder->context.loop;

    evtimer_assign(&forwarder->check, loop->events, on_check, forwarder);
    if (forwarder->options->command)
        timer_start(&forwarder->check, FORWARDER_CHECK_MS);
    event_assign(&forwarder->signals, loop->events, signals, EV_READ | EV_PERSIST, on_signal,
                 forwarder);

    bool has_run = (event_add(&forwarder->signals, NULL) == 0 && loop_run(loop)) ||
                   error_errno(error, "the event loop failed");

    event_del(&forwarder->signals);
    event_del(&forwarder->check);
    return has_run;
}

static bool serve(struct forwarder *forwarder, int signals, struct error *error)
{
    struct forwarder_options *options = forwarder->options;
    struct worker_context *context = &forwarder->context;
    const struct frontend admin = admin_frontend(&options->admin);
    struct remote_dialer line;
    struct local_proxy proxy = {.line = &line, .serves_any_user = options->serves_any_user};

    remote_dialer_open(&line, options->remote, options->tenant, &context->loop);
    local_proxy_open(&proxy, context, options->listener);

    void *opened = admin.open(context, admin.setting);
    bool has_run = run_loop(forwarder, signals, error);

    admin.close(opened);
    options->admin = -1;
    local_proxy_close(&proxy);
    stream_fail_all(&context->loop);
    loop_run_tasks(&context->loop);
    remote_dialer_close(&line);
    return has_run;
}

bool forwarder_serve(struct forwarder_options *options, struct error *error)
{
    struct forwarder forwarder = {options, .context.client_limit = acceptor_raise_limit()};
    struct worker_context *context = &forwarder.context;
    AUTO_CLOSE int signals =
        signals_hold(options->command ? NULL : (const int[]){SIGINT, SIGTERM, 0}, error);
    bool has_run = false;

    if (signals < 0 || !(context->counters = counters_new(error)))
        return false;
    if (loop_open(&context->loop, error)) {
        has_run = serve(&forwarder, signals, error);
        loop_close(&context->loop);
    }
    counters_free(context->counters);
    return has_run;
}
