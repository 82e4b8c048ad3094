#include "sandbox/exec_session.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/dir_walk.h"
#include "base/pack.h"
#include "base/path.h"
#include "sandbox/init.h"
#include "sandbox/init_protocol.h"
#include "sandbox/job.h"
#include "sandbox/terminal.h"

bool exec_session_send_command(int channel, char *const *command)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    struct strings words = {(char **)command, 0};
    AUTO_BUF struct buf body = {0};
    int fds[STANDARD_FD_COUNT];
    sigset_t blocked, ignored;

    for (int fd = 0; fd < STANDARD_FD_COUNT; fd++)
        fds[fd] = isatty(fd) ? -1 : fd;
    while (command[words.count])
        words.count++;
    sigemptyset(&blocked);
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigemptyset(&ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&ignored, number);
    }
    pack_strings(&body, &words);
    pack_string(&body, folder);
    PACK_VALUE(&body, blocked);
    PACK_VALUE(&body, ignored);

    const struct listeners carrier = init_protocol_carrier(fds, COUNT_OF(fds));

    return init_protocol_send(channel, INIT_COMMAND, buf_slice(&body), &carrier);
}

/* Keep only the channel. Descriptors 0 to 2 are plugged, so that none that arrives lands there. */
static bool leave_init(int channel)
{
    if (dup3(channel, INIT_CHANNEL, O_CLOEXEC) < 0)
        return false;
    closefrom(INIT_CHANNEL + 1);
    for (int fd = 0; fd < STANDARD_FD_COUNT; fd++) {
        close(fd);
        if (open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
            return false;
    }
    return true;
}

/* Every signal is blocked here, so only the command is affected. */
static void take_signals(struct inheritance *inheritance, const sigset_t *ignored)
{
    inheritance->on_child.sa_handler = sigismember(ignored, SIGCHLD) ? SIG_IGN : SIG_DFL;
    for (int number = 1; number < NSIG; number++)
        if (number != SIGCHLD)
            signal(number, sigismember(ignored, number) ? SIG_IGN : SIG_DFL);
}

/* A caller who is below the run's folder means the command to run there too. */
static bool enter_folder(struct plan *plan, const char *folder, struct error *error)
{
    if (!folder || !plan->folder || !path_is_within(folder, plan->folder))
        return true;
    FOR_EACH (variable, plan->variables)
        if (slice_starts(slice_of(*variable), S("PWD=")) && strcmp(folder, plan->folder) != 0)
            *variable = mem_format("PWD=%s", folder);
    return chdir(folder) == 0 || error_errno(error, "cannot enter %s in the sandbox", folder);
}

static bool take_descriptors(const struct listeners *carrier, int *master, struct job *job,
                             struct error *error)
{
    bool is_terminal[STANDARD_FD_COUNT];

    for (int fd = 0; fd < STANDARD_FD_COUNT; fd++) {
        is_terminal[fd] = carrier->fds[fd] < 0;
        if (!is_terminal[fd] && dup2(carrier->fds[fd], fd) < 0)
            return error_errno(error, "cannot pass descriptor %d into the sandbox", fd);
    }
    return terminal_make_private(is_terminal, master, &job->terminal, error);
}

/* What this allocates lasts until the process ends. */
static bool prepare(struct job *job, struct plan *plan, int *master, struct error *error)
{
    AUTO_BUF struct buf body = {0};
    CLEANUP(listeners_close) struct listeners carrier;
    bool is_command = init_protocol_receive(INIT_CHANNEL, &body, &carrier) == INIT_COMMAND;
    struct unpacker in = {.rest = buf_slice(&body)};
    struct strings words = {0};
    sigset_t ignored;

    unpack_strings(&in, &words);

    AUTO_FREE char *folder = unpack_string(&in, true);

    UNPACK_VALUE(&in, job->inheritance.mask);
    UNPACK_VALUE(&in, ignored);
    plan->command.count = words.count;
    VEC_PUSH(words, NULL);
    plan->command.items = words.items;
    plan->limits.of[RESOURCE_TIMEOUT] = 0; /* init's own timer covers everything inside */
    if (!is_command || !unpack_is_whole(&in) || !plan->command.count)
        return error_set(error, "that run is of another version of keymoat");
    take_signals(&job->inheritance, &ignored);
    return job_watch_children(job, error) && enter_folder(plan, folder, error) &&
           take_descriptors(&carrier, master, job, error);
}

/* False unless the command has ended by itself. */
static bool lead(struct plan plan)
{
    struct job job = {.inside_sockets.fd = -1, .observer.listener = -1};
    struct error error;
    int master = -1;

    if (!prepare(&job, &plan, &master, &error)) {
        init_protocol_send(INIT_CHANNEL, INIT_FAILED, slice_of(error.text), NULL);
        return false;
    }
    if (!init_protocol_send(INIT_CHANNEL, INIT_READY, S(""), NULL) ||
        !init_protocol_give(INIT_CHANNEL, &master))
        return false;

    char status = (char)job_run(&job, &plan);

    init_protocol_send(INIT_CHANNEL, INIT_EXITED, (struct slice){&status, 1}, NULL);
    return job.has_ended;
}

void exec_sessions_start(struct exec_sessions *sessions, const struct plan *plan, int channel)
{
    pid_t leader = fork();
    struct error error;

    if (leader == 0)
        _exit(leave_init(channel) && lead(*plan) ? EXIT_SUCCESS : EXIT_FAILURE);
    if (leader > 0) {
        VEC_PUSH(*sessions, leader);
        return;
    }
    error_errno(&error, "cannot start another process in the sandbox");
    init_protocol_send(channel, INIT_FAILED, slice_of(error.text), NULL);
}

static bool kill_member(void *session, UNUSED const char *folder, const char *name,
                        UNUSED unsigned char type)
{
    uint64_t pid;

    /* By its group, which a fork that is under way cannot escape. */
    if (slice_to_number(slice_of(name), INT32_MAX, &pid) &&
        getsid((pid_t)pid) == *(const pid_t *)session) {
        pid_t group = getpgid((pid_t)pid);

        if (group > 1)
            kill(-group, SIGKILL);
    }
    return false;
}

/* Unlike init, a leader can be signalled by the workload. Stopped, it would not see its caller go.
 */
void exec_sessions_note(struct exec_sessions *sessions, pid_t child, int wait_status)
{
    FOR_EACH (leader, *sessions) {
        if (*leader != child)
            continue;
        if (WIFSTOPPED(wait_status)) {
            kill(child, SIGCONT);
            return;
        }
        if (wait_status != 0)
            dir_walk("/proc", 1, kill_member, &child);
        *leader = sessions->items[--sessions->count];
        return;
    }
}

bool exec_sessions_have(const struct exec_sessions *sessions, pid_t leader)
{
    FOR_EACH (each, *sessions)
        if (*each == leader)
            return true;
    return false;
}
