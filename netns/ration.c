#include "netns/ration.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "netns/cgroup.h"
#include "netns/waiver.h"

static bool lacks_cgroup(struct plan *plan, const char *because, struct error *error)
{
    error_set(error, "%s, and no cgroup can be made here. " CGROUPS_ADVICE, because);
    return waiver_ask(&plan->waivers, plan->best_effort, "cgroups", error);
}

static bool can_fork_under(rlim_t count)
{
    struct rlimit before;

    if (getrlimit(RLIMIT_NPROC, &before) != 0 ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){count, before.rlim_max}) != 0)
        return false;

    pid_t child = fork();

    if (child == 0)
        _exit(0);
    setrlimit(RLIMIT_NPROC, &before);
    return child > 0 && waitpid(child, NULL, 0) == child;
}

/* Since Linux 5.14 each user namespace has a count of its own. The host's root is always exempt.
 * For now the sandbox has one process, init. */
static bool rlimit_counts_the_sandbox(void)
{
    return !can_fork_under(1) && can_fork_under(2);
}

/* Starting from the present CPU spreads several sandboxes over the machine. */
static bool keep_to_cpus(uint64_t count)
{
    int here = sched_getcpu();
    cpu_set_t allowed, kept;

    if (count == 0 || here < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        return false;
    CPU_ZERO(&kept);
    for (size_t i = 0; count && i < CPU_SETSIZE; i++) {
        size_t cpu = ((size_t)here + i) % CPU_SETSIZE;

        if (CPU_ISSET(cpu, &allowed)) {
            CPU_SET(cpu, &kept);
            count--;
        }
    }
    return sched_setaffinity(0, sizeof(kept), &kept) == 0;
}

bool ration_prepare(struct plan *plan, struct error *error)
{
    uint64_t *limits = plan->quota.of;

    if (limits[QUOTA_MEMORY] &&
        !lacks_cgroup(plan, "memory can be limited only for each process, not in total", error))
        return false;
    if (limits[QUOTA_PIDS] && !rlimit_counts_the_sandbox()) {
        limits[QUOTA_PIDS] = 0;
        if (!lacks_cgroup(plan,
                          "processes cannot be limited by rlimit for root, or before Linux 5.14",
                          error))
            return false;
    }
    if (limits[QUOTA_CPUS] && !keep_to_cpus(limits[QUOTA_CPUS] / QUOTA_ONE_CPU)) {
        limits[QUOTA_CPUS] = 0;
        return lacks_cgroup(plan, "this share of the CPUs cannot be set by affinity", error);
    }
    return true;
}

static bool lower(int resource, uint64_t amount)
{
    struct rlimit limit;

    if (getrlimit((unsigned)resource, &limit) != 0)
        return false;
    limit.rlim_cur = amount < limit.rlim_cur ? amount : limit.rlim_cur;
    limit.rlim_max = amount < limit.rlim_max ? amount : limit.rlim_max;
    return setrlimit((unsigned)resource, &limit) == 0;
}

bool ration_impose(const struct quota *quota)
{
    /* Not RLIMIT_AS: Node, Go and Java reserve far more address space than they use. */
    return (!quota->of[QUOTA_PIDS] || lower(RLIMIT_NPROC, quota->of[QUOTA_PIDS] + 1)) &&
           (!quota->of[QUOTA_MEMORY] || lower(RLIMIT_DATA, quota->of[QUOTA_MEMORY]));
}
