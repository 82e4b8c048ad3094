/* The sandbox as seen from outside: starting init in new namespaces, and talking to it.
 *
 * The caller has secrets in its memory, environment and arguments, and none of that may stay
 * beside the workload. So the child does nothing but execute init. */
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "confine/privilege.h"
#include "sandbox/cgroup.h"
#include "sandbox/exec_command.h"
#include "sandbox/exec_session.h"
#include "sandbox/init.h"
#include "sandbox/init_exec.h"
#include "sandbox/init_protocol.h"
#include "sandbox/rlimits.h"

/* Init adds the rest, in its own time. */
#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWPID)

struct sandbox {
    pid_t init; /* 0 once it has been reaped */
    int status, killed_by;
    int channel;
    struct buf waivers;
    struct cgroups cgroups;
    int handles[HANDLE_COUNT];
    bool started, in_foreground, timed_out;
};

struct launch {
    int channel;
    char *const *argv;
};

static int exec_init(void *argument)
{
    const struct launch *launch = argument;

    if (privilege_keep_across_exec() && dup2(launch->channel, INIT_CHANNEL) >= 0 &&
        fcntl(INIT_CHANNEL, F_SETFD, 0) == 0)
        init_exec_run(launch->argv);
    return errno; /* for explain_early_exit() */
}

/* As with vfork(), the child borrows our memory, and so runs at once. It never unwinds, so on
 * our own stack it would leave ASan's marks behind. */
static pid_t launch_in_namespaces(struct launch *launch)
{
    static _Alignas(max_align_t) char stack[32 * KIB];

    return clone(exec_init, stack + sizeof(stack), NAMESPACES | CLONE_VM | CLONE_VFORK | SIGCHLD,
                 launch);
}

static bool spawn_init(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *uid = mem_format("%u", geteuid()), *gid = mem_format("%u", getegid());
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(error, "cannot make a channel to the sandbox");

    AUTO_CLOSE int theirs = ends[1];

    /* Above 2, or a message for a closed standard error would go to init. */
    sandbox->channel = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    fd_close(&ends[0]);
    if (sandbox->channel < 0)
        return error_errno(error, "cannot make a channel to the sandbox");

    pid_t pid = launch_in_namespaces(
        &(struct launch){theirs, (char *[]){(char *)INIT_NAME, uid, gid, NULL}});

    if (pid < 0)
        return privilege_refused(error, "create a user namespace");
    sandbox->init = pid;
    return true;
}

/* True if init has ended. */
static bool wait_for_init(struct sandbox *sandbox, int options)
{
    int status;

    if (!sandbox->init)
        return true;

    pid_t ended = (pid_t)TEMP_FAILURE_RETRY(waitpid(sandbox->init, &status, options));

    if (ended == 0)
        return false;
    sandbox->init = 0;
    sandbox->killed_by = ended > 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    sandbox->status = ended > 0 ? workload_status(status) : STATUS_RUN_FAILED;
    return true;
}

static bool explain_early_exit(struct sandbox *sandbox, struct error *error)
{
    fd_close(&sandbox->channel);
    wait_for_init(sandbox, 0);
    if (sandbox->status == STATUS_NOT_FOUND)
        return error_set(error, "cannot start the sandbox's init; keymoat's libraries must be "
                                "found without LD_LIBRARY_PATH or $ORIGIN");
    if (sandbox->status >= STATUS_RUN_FAILED)
        return error_set(error,
                         "the sandbox's init ended with status %d before it was ready; check the "
                         "limits on files and memory",
                         sandbox->status);
    errno = sandbox->status;
    return privilege_refused(error, "start init in the user namespace");
}

static struct sandbox *allocate(void)
{
    struct sandbox *sandbox = NEW(struct sandbox);

    sandbox->channel = -1;
    for (size_t i = 0; i < HANDLE_COUNT; i++)
        sandbox->handles[i] = -1;
    return sandbox;
}

struct sandbox *sandbox_new(struct error *error)
{
    struct sandbox *sandbox = allocate();

    if (spawn_init(sandbox, error))
        return sandbox;
    sandbox_free(sandbox);
    return NULL;
}

/* If init has given up already, its reason is still there to be read. */
static void note_sent(const struct sandbox *sandbox, bool is_sent)
{
    if (!is_sent)
        shutdown(sandbox->channel, SHUT_WR);
}

void sandbox_lay_out(struct sandbox *sandbox, const struct sandbox_frame *frame)
{
    struct sandbox_frame rest = *frame;
    AUTO_BUF struct buf encoded = {0};

    rlimits_add_defaults(&rest.limits);
    cgroups_confine(&sandbox->cgroups, sandbox->init, &rest.limits); /* it has no child yet */
    plan_encode_frame(&encoded, &rest);
    note_sent(sandbox, init_protocol_send(sandbox->channel, INIT_FRAME, buf_slice(&encoded), NULL));
}

/* With the system's roots, a plan is more than the channel holds, and we would wait for init to
 * read it. So it goes in a file, which also spares two copies. */
bool sandbox_send_plan(struct sandbox *sandbox, const struct sandbox_plan *plan,
                       struct error *error)
{
    AUTO_CLOSE int file = memfd_create("keymoat-plan", MFD_CLOEXEC);

    if (file < 0 || !plan_write(file, plan))
        return error_errno(error, "cannot write the sandbox's plan");
    note_sent(sandbox, init_protocol_give(sandbox->channel, &file));
    return true;
}

bool sandbox_await(struct sandbox *sandbox, struct listeners *listeners, struct error *error)
{
    AUTO_BUF struct buf reply = {0};

    switch (init_protocol_receive(sandbox->channel, &reply, listeners)) {
    case INIT_READY:
        buf_add(&sandbox->waivers, buf_slice(&reply));
        for (size_t i = 0; i < HANDLE_COUNT; i++)
            if (!init_protocol_take(sandbox->channel, &sandbox->handles[i]))
                return explain_early_exit(sandbox, error);
        return true;
    case INIT_FAILED:
        return error_set(error, "%s", buf_string(&reply));
    default:
        return explain_early_exit(sandbox, error);
    }
}

bool sandbox_exec(struct sandbox *sandbox, int channel, struct error *error)
{
    const struct listeners carrier = init_protocol_carrier(&channel, 1);

    return (sandbox->started && sandbox->init &&
            init_protocol_send(sandbox->channel, INIT_EXEC, S(""), &carrier)) ||
           error_set(error, "the run has ended");
}

struct sandbox *sandbox_join(int channel, char *const *command, struct error *error)
{
    struct sandbox *sandbox = allocate();
    AUTO_BUF struct buf reply = {0};

    sandbox->channel = channel;
    sandbox->killed_by = SIGKILL;
    sandbox->status = STATUS_SIGNAL_BASE + SIGKILL;
    if (!exec_session_send_command(channel, command))
        shutdown(channel, SHUT_WR);

    enum init_protocol_message answer = init_protocol_receive(channel, &reply, NULL);

    if (answer == INIT_READY && init_protocol_take(channel, &sandbox->handles[HANDLE_TERMINAL]))
        return sandbox;
    error_set(error, "%s", answer == INIT_FAILED ? buf_string(&reply) : "the run has ended");
    sandbox_free(sandbox);
    return NULL;
}

struct slice sandbox_waivers(const struct sandbox *sandbox)
{
    return buf_slice(&sandbox->waivers);
}

int sandbox_take_terminal(struct sandbox *sandbox)
{
    int terminal = sandbox->handles[HANDLE_TERMINAL];

    sandbox->handles[HANDLE_TERMINAL] = -1;
    return terminal;
}

int sandbox_inside_sockets(const struct sandbox *sandbox)
{
    return sandbox->handles[HANDLE_INSIDE_SOCKETS];
}

int sandbox_refusals(const struct sandbox *sandbox, sa_family_t family)
{
    return sandbox->handles[family == AF_INET ? HANDLE_REFUSALS4 : HANDLE_REFUSALS6];
}

int sandbox_file_calls(const struct sandbox *sandbox)
{
    return sandbox->handles[HANDLE_FILE_CALLS];
}

static bool send_foreground(const struct sandbox *sandbox)
{
    return init_protocol_send(
        sandbox->channel, sandbox->in_foreground ? INIT_FOREGROUND : INIT_BACKGROUND, S(""), NULL);
}

void sandbox_set_foreground(struct sandbox *sandbox, bool foreground)
{
    sandbox->in_foreground = foreground;
    if (sandbox->started)
        send_foreground(sandbox);
}

bool sandbox_start(struct sandbox *sandbox, struct error *error)
{
    sandbox->started = send_foreground(sandbox);
    return sandbox->started || error_errno(error, "the sandbox ended before the command started");
}

pid_t sandbox_init(const struct sandbox *sandbox)
{
    return sandbox->init;
}

static void send_signal(const struct sandbox *sandbox, enum init_protocol_message order, int signal)
{
    char number = (char)signal;

    if (sandbox->started)
        init_protocol_send(sandbox->channel, order, (struct slice){&number, 1}, NULL);
}

void sandbox_signal(struct sandbox *sandbox, int signal)
{
    send_signal(sandbox, INIT_SIGNAL, signal);
}

void sandbox_signal_job(struct sandbox *sandbox, int signal)
{
    send_signal(sandbox, INIT_SIGNAL_JOB, signal);
}

int sandbox_message_fd(const struct sandbox *sandbox)
{
    return sandbox->channel;
}

int sandbox_receive(struct sandbox *sandbox)
{
    AUTO_BUF struct buf body = {0};

    switch (init_protocol_receive(sandbox->channel, &body, NULL)) {
    case INIT_STOPPED:
        return (uint8_t)*buf_slice(&body).ptr;
    case INIT_TIMED_OUT:
        sandbox->timed_out = true;
        return 0;
    case INIT_EXITED:
        sandbox->status = (uint8_t)*buf_slice(&body).ptr;
        sandbox->killed_by = 0;
        return 0;
    default:
        return -1;
    }
}

bool sandbox_reap(struct sandbox *sandbox, int *status)
{
    /* Init cannot be waited for until the kernel has emptied its namespace. */
    if (!wait_for_init(sandbox, WNOHANG))
        return false;
    while (sandbox_receive(sandbox) >= 0)
        continue;
    *status = sandbox->status;
    return true;
}

bool sandbox_timed_out(const struct sandbox *sandbox)
{
    return sandbox->timed_out;
}

int sandbox_killed_by(const struct sandbox *sandbox)
{
    return sandbox->killed_by;
}

void sandbox_end(struct sandbox *sandbox)
{
    if (sandbox->init)
        kill(sandbox->init, SIGKILL);
    wait_for_init(sandbox, 0);
}

void sandbox_free(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox_end(sandbox);
    fd_close(&sandbox->channel);
    for (size_t i = 0; i < HANDLE_COUNT; i++)
        fd_close(&sandbox->handles[i]);
    cgroups_remove(&sandbox->cgroups);
    buf_free(&sandbox->waivers);
    free(sandbox);
}
