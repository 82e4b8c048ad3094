#include "sandbox/job.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "netns/inside_sockets.h"
#include "sandbox/init.h"
#include "sandbox/init_protocol.h"

bool job_watch_children(struct job *job, struct error *error)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    job->child_events = signalfd(-1, &set, SFD_CLOEXEC);
    return job->child_events >= 0 || error_errno(error, "init cannot watch for signals");
}

static bool set_timer(const struct job *job, uint64_t milliseconds)
{
    struct itimerspec setting = {
        .it_value = {(time_t)(milliseconds / 1000), (long)(milliseconds % 1000) * 1000000},
    };

    return timerfd_settime(job->timer, 0, &setting, NULL) == 0;
}

static bool start(struct job *job, const struct plan *plan, bool in_foreground)
{
    job->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (job->timer < 0 || !set_timer(job, plan->limits.of[RESOURCE_TIMEOUT]))
        return false;
    job->group = job->command = fork();
    if (job->command < 0)
        return false;

    /* Both do this, since neither knows which runs first. */
    setpgid(job->command, job->command);
    if (job->command == 0) {
        if (in_foreground)
            tcsetpgrp(job->terminal, getpid());
        exec_command(plan, &job->inheritance);
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    return true;
}

static bool is_others(pid_t group)
{
    return group > 0 && group != getpid();
}

/* A shell inside moves the foreground from group to group. */
static pid_t current_group(struct job *job)
{
    pid_t foreground = tcgetpgrp(job->terminal), own = getpgid(job->command);

    if (is_others(foreground))
        job->group = foreground;
    if (kill(-job->group, 0) != 0 && is_others(own))
        job->group = own;
    return job->group;
}

static bool handle_order(struct job *job, const struct plan *plan)
{
    AUTO_BUF struct buf body = {0};
    CLEANUP(listeners_close) struct listeners carrier;
    enum init_protocol_message order = init_protocol_receive(INIT_CHANNEL, &body, &carrier);
    int signal = buf_len(&body) ? (uint8_t)*buf_slice(&body).ptr : 0;
    pid_t group = current_group(job);

    job->stop_is_reported = false;
    switch (order) {
    case INIT_SIGNAL:
        kill(job->command, signal);
        return true;
    case INIT_SIGNAL_JOB:
        kill(-group, signal);
        if (signal == SIGCONT && getpgid(job->command) != group)
            kill(job->command, signal);
        return true;
    case INIT_FOREGROUND:
        tcsetpgrp(job->terminal, group);
        return true;
    case INIT_BACKGROUND:
        tcsetpgrp(job->terminal, getpid());
        return true;
    case INIT_EXEC:
        exec_sessions_start(&job->sessions, plan, carrier.fds[0]);
        return true;
    default:
        return false;
    }
}

/* One report at a time: keymoat may be suspended, and a full channel would hold up the timeout. */
static void report_stop(struct job *job, int signal)
{
    char number = (char)signal;

    if (!job->stop_is_reported)
        init_protocol_send(INIT_CHANNEL, INIT_STOPPED, (struct slice){&number, 1}, NULL);
    job->stop_is_reported = true;
}

/* True once the command has ended. */
static bool reap(struct job *job, int *status)
{
    struct signalfd_siginfo event;
    int change;

    if (read(job->child_events, &event, sizeof(event)) < 0)
        return true;
    for (pid_t child; (child = waitpid(-1, &change, WNOHANG | WUNTRACED)) > 0;) {
        exec_sessions_note(&job->sessions, child, change);
        if (child != job->command)
            continue;
        if (!WIFSTOPPED(change)) {
            *status = workload_status(change);
            job->has_ended = true;
            return true;
        }
        report_stop(job, WSTOPSIG(change));
    }
    return false;
}

/* Ask everything to end. False the second time: init's own exit then kills it all. */
static bool expire(struct job *job)
{
    if (job->timed_out)
        return false;
    job->timed_out = true;
    kill(-1, SIGTERM);
    kill(-1, SIGCONT);
    init_protocol_send(INIT_CHANNEL, INIT_TIMED_OUT, S(""), NULL);
    return set_timer(job, SANDBOX_GRACE_MS);
}

static int run_loop(struct job *job, const struct plan *plan)
{
    struct pollfd sources[] = {
        {.fd = job->child_events, .events = POLLIN}, {.fd = INIT_CHANNEL, .events = POLLIN},
        {.fd = job->timer, .events = POLLIN},        job->inside_sockets,
        file_observer_source(&job->observer),
    };
    int status = STATUS_RUN_FAILED;

    while (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) > 0) {
        if ((sources[0].revents && reap(job, &status)) ||
            (sources[1].revents && !handle_order(job, plan)) ||
            (sources[2].revents && !expire(job)))
            break;
        if (sources[3].revents)
            inside_sockets_supply(&sources[3]);
        if (sources[4].revents)
            file_observer_step(&job->observer);
        sources[4] = file_observer_source(&job->observer);
    }
    return job->timed_out ? STATUS_TIMED_OUT : status;
}

/* Meanwhile keymoat takes sockets for the ports that must be its own before the command starts. */
static enum init_protocol_message await_start(struct job *job)
{
    struct pollfd sources[] = {{.fd = INIT_CHANNEL, .events = POLLIN}, job->inside_sockets};
    AUTO_BUF struct buf body = {0};

    while (poll(sources, COUNT_OF(sources), -1) > 0 && !sources[0].revents)
        inside_sockets_supply(&sources[1]);
    job->inside_sockets = sources[1];
    return init_protocol_receive(INIT_CHANNEL, &body, NULL);
}

int job_run(struct job *job, const struct plan *plan)
{
    enum init_protocol_message order = await_start(job);

    if (order != INIT_FOREGROUND && order != INIT_BACKGROUND)
        return STATUS_RUN_FAILED;
    if (start(job, plan, order == INIT_FOREGROUND))
        return run_loop(job, plan);
    print_line(PRINT_ERROR, "cannot start the command: %m");
    return STATUS_RUN_FAILED;
}
