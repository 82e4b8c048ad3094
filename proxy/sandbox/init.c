/* Init makes the network and checks it. It receives a plan, applies it, gives up its privileges,
 * and checks the rest. Then it runs the command (job.c). When it exits, the kernel kills whatever
 * else is in its PID namespace. */
#include "sandbox/init.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "confine/landlock.h"
#include "confine/privilege.h"
#include "confine/seccomp_filter.h"
#include "confine/seccomp_listener.h"
#include "confine/waiver.h"
#include "netns/firewall.h"
#include "netns/inside_sockets.h"
#include "netns/network.h"
#include "netns/refusals.h"
#include "sandbox/init_protocol.h"
#include "sandbox/job.h"
#include "sandbox/landlock_rules.h"
#include "sandbox/mounts.h"
#include "sandbox/resolver_config.h"
#include "sandbox/rlimits.h"
#include "sandbox/self_test.h"
#include "sandbox/terminal.h"

bool init_is_wanted(int argc, char **argv)
{
    return argc == 3 && strcmp(argv[0], INIT_NAME) == 0 && getpid() == 1;
}

/* Keep 0 to 2 and the channel. A closed one is plugged until the command starts, so that nothing
 * that init opens is mistaken for it. */
static bool close_inherited_descriptors(struct error *error)
{
    closefrom(INIT_CHANNEL + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            return error_errno(error, "cannot open /dev/null");
    return fcntl(INIT_CHANNEL, F_SETFD, FD_CLOEXEC) == 0 ||
           error_errno(error, "init has no channel");
}

static void take_over_signals(struct inheritance *inheritance)
{
    sigset_t set;

    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, &inheritance->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
}

static bool become_user(char **argv, struct error *error)
{
    uint64_t uid, gid;

    if (!slice_to_number(slice_of(argv[1]), UINT32_MAX, &uid) ||
        !slice_to_number(slice_of(argv[2]), UINT32_MAX, &gid))
        return error_set(error, "init was given no user");
    return privilege_map_user((uid_t)uid, (gid_t)gid, error);
}

/* The mount namespace comes with the view, so that it has whatever keymoat's lookups have
 * automounted. */
static bool leave_host(struct error *error)
{
    return unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) == 0 ||
           privilege_refused(error, "create a network namespace");
}

/* What the plan borrows from. */
struct plan_storage {
    struct buf frame;
    struct resolver_config resolver;
};

static void plan_storage_free(struct plan_storage *plan_storage)
{
    buf_free(&plan_storage->frame);
    resolver_config_free(&plan_storage->resolver);
}

static bool refuse_plan(struct error *error)
{
    return error_set(error, "the sandbox's plan is incomplete, or has a path that is not absolute");
}

static bool receive_frame(struct buf *bytes, struct plan *plan, struct error *error)
{
    return (init_protocol_receive(INIT_CHANNEL, bytes, NULL) == INIT_FRAME &&
            plan_decode_frame(buf_slice(bytes), plan)) ||
           refuse_plan(error);
}

/* The plan borrows from the mapping, which lasts as long as init does. */
static bool receive_plan(struct plan *plan, struct error *error)
{
    AUTO_CLOSE int file = -1;
    struct stat info;

    if (!init_protocol_take(INIT_CHANNEL, &file) || fstat(file, &info) != 0)
        return refuse_plan(error);

    size_t size = (size_t)info.st_size;
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);

    if (bytes == MAP_FAILED)
        return error_errno(error, "cannot read the sandbox's plan");
    return plan_decode((struct slice){bytes, size}, plan) || refuse_plan(error);
}

static bool add_landlock(struct plan *plan, struct error *error)
{
    const char *advice = landlock_advice(landlock_abi());

    if (!plan->nested && !advice)
        return landlock_rules_apply(&plan->view, error);
    if (plan->nested)
        error_set(error, "the policy allows nested sandboxes");
    else
        error_set(error, "Landlock is not available. %s", advice);
    return waiver_ask(&plan->waivers, plan->nested || plan->best_effort, "landlock", error);
}

/* Each stage is built while keymoat is at work on what the next one needs. */
static bool build(struct plan_storage *plan_storage, struct plan *plan, struct listeners *listeners,
                  int handles[HANDLE_COUNT], struct error *error)
{
    struct mounts mounts;

    resolver_config_prepare(&plan_storage->resolver);
    if (!leave_host(error) || !network_apply(listeners, error) || !firewall_apply(error) ||
        !self_test_network(listeners, error) || !seccomp_workload_apply(error))
        return false;
    handles[HANDLE_REFUSALS4] = refusals_open(AF_INET);
    handles[HANDLE_REFUSALS6] = refusals_open(AF_INET6);
    if (!receive_frame(&plan_storage->frame, plan, error) || !rlimits_prepare(plan, error) ||
        !mounts_begin(&mounts, plan, &listeners->fds[LISTENER_DENIALS], error) ||
        (plan->limits.of[RESOURCE_CPUS] && !seccomp_workload_keep_affinity(error)))
        return false;
    if (!receive_plan(plan, error))
        return false;
    resolver_config_add_to_plan(&plan_storage->resolver, plan);
    return mounts_finish(&mounts, plan, error) && privilege_drop(error) &&
           add_landlock(plan, error) && self_test_sandbox(plan, error);
}

static bool prepare_job(struct job *job, const struct plan *plan, int handles[HANDLE_COUNT],
                        struct error *error)
{
    int inside_sockets[2] = {-1, -1};

    if (plan->forwards_ports && !inside_sockets_open(inside_sockets))
        return error_errno(error, "cannot prepare to forward ports");
    handles[HANDLE_INSIDE_SOCKETS] = inside_sockets[0];
    job->inside_sockets = (struct pollfd){.fd = inside_sockets[1], .events = POLLIN};
    handles[HANDLE_FILE_CALLS] = file_observer_open(&job->observer, plan, &job->sessions);
    if (handles[HANDLE_FILE_CALLS] < 0)
        return error_errno(error, "init cannot make a pipe");
    return terminal_make_private(
        (bool[]){isatty(STDIN_FILENO), isatty(STDOUT_FILENO), isatty(STDERR_FILENO)},
        &handles[HANDLE_TERMINAL], &job->terminal, error);
}

static int run(char **argv)
{
    CLEANUP(plan_storage_free) struct plan_storage plan_storage = {0};
    CLEANUP(plan_free) struct plan plan = {0};
    int handles[HANDLE_COUNT];
    struct job job = {0};
    struct listeners listeners;
    struct error error;
    bool ready = close_inherited_descriptors(&error);

    take_over_signals(&job.inheritance);
    if (!ready || !job_watch_children(&job, &error) || !become_user(argv, &error) ||
        !build(&plan_storage, &plan, &listeners, handles, &error) ||
        !prepare_job(&job, &plan, handles, &error)) {
        init_protocol_send(INIT_CHANNEL, INIT_FAILED, slice_of(error.text), NULL);
        return STATUS_RUN_FAILED;
    }
    ready = init_protocol_send(INIT_CHANNEL, INIT_READY, buf_slice(&plan.waivers), &listeners);
    listeners_close(&listeners);
    for (size_t i = 0; ready && i < HANDLE_COUNT; i++)
        ready = init_protocol_give(INIT_CHANNEL, &handles[i]);
    if (!ready)
        return STATUS_RUN_FAILED;
    file_observer_start(&job.observer);
    return job_run(&job, &plan);
}

_Noreturn void init_main(char **argv)
{
    /* If keymoat is dead already, the channel's end says so. */
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0UL, 0UL, 0UL);
    prctl(PR_SET_NAME, INIT_NAME, 0UL, 0UL, 0UL);
    _exit(run(argv));
}
