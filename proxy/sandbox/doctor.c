#include "sandbox/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "confine/landlock.h"
#include "confine/privilege.h"
#include "confine/seccomp_filter.h"
#include "netns/firewall.h"
#include "netns/network.h"
#include "sandbox/cgroup.h"

/* True, with a note. */
#define found(note, ...) (!error_set(note, __VA_ARGS__))

static bool enter_namespaces(struct error *note)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    struct listeners listeners;

    if (unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS) != 0)
        return privilege_refused(note, "create a user namespace");
    privilege_hide_memory(false);

    bool is_mapped = privilege_map_user(uid, gid, note);

    privilege_hide_memory(true);
    if (!is_mapped)
        return false;
    if (!privilege_keep_across_exec() || unshare(CLONE_NEWNS) != 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0)
        return privilege_refused(note, "set up the mount namespace");
    return network_apply(&listeners, note);
}

static bool mount_proc(struct error *note)
{
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0)
        return found(note, "user, network, mount, PID, IPC and UTS");
    return error_set(
        note,
        "cannot mount a fresh /proc: %s. Parts of /proc must not be masked; in Docker, "
        "add '--security-opt systempaths=unconfined'",
        strerror(errno));
}

static bool try_namespaces(struct error *note)
{
    /* Only a child is in the new PID namespace. */
    return enter_namespaces(note) && doctor_try(&(struct check){.attempt = mount_proc}, note);
}

static bool try_nftables(struct error *note)
{
    if (!enter_namespaces(note))
        return error_set(note, "cannot be tried without namespaces; fix those first");
    return firewall_apply(note) && found(note, "the rules load");
}

static bool try_landlock(struct error *note)
{
    struct landlock_ruleset_attr nothing = {.handled_access_fs = LANDLOCK_ACCESS_FS_READ_DIR};
    int abi = landlock_abi();
    long rules = syscall(SYS_landlock_create_ruleset, &nothing, sizeof(nothing), 0U);

    if (abi == 1)
        return error_set(note, "%s, or run with --best-effort", landlock_advice(abi));
    if (rules < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0 ||
        syscall(SYS_landlock_restrict_self, rules, 0U) != 0)
        return error_set(note,
                         "%s. Use Linux 5.19 or later with 'landlock' in its lsm= boot option, or "
                         "run with --best-effort",
                         strerror(errno));
    if (open("/", O_RDONLY | O_CLOEXEC) >= 0)
        return error_set(note, "its rules have no effect");
    return found(
        note, "ABI %d%s", abi,
        abi < LANDLOCK_ABI_SOCKETS
            ? "; host sockets in granted folders are hidden only if they exist at the start"
            : "");
}

static bool try_seccomp(struct error *note)
{
    if (!seccomp_workload_apply(note))
        return false;
    return seccomp_workload_holds()
               ? found(note, "the filter holds")
               : error_set(note, "the filter has no effect; use a real Linux kernel");
}

/* Whether a process can be put under this one limit. */
static bool can_limit(enum resource_kind kind, uint64_t amount)
{
    struct cgroups cgroups = {0};
    struct resource_limits limits = {0};
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0UL, 0UL, 0UL);
        _exit(pause());
    }
    if (child < 0)
        return false;
    limits.of[kind] = amount;
    cgroups_confine(&cgroups, child, &limits);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    cgroups_remove(&cgroups);
    return limits.of[kind] == 0;
}

static bool try_cgroups(struct error *note)
{
    static const struct resource_limits sample = {.of = {[RESOURCE_MEMORY] = 256 * MIB,
                                                         [RESOURCE_PIDS] = 16,
                                                         [RESOURCE_CPUS] = RESOURCE_ONE_CPU / 2}};
    AUTO_BUF struct buf lacking = {0};

    for (enum resource_kind kind = RESOURCE_MEMORY; kind < RESOURCE_COUNT; kind++)
        if (!can_limit(kind, sample.of[kind]))
            buf_format(&lacking, "%s%s", buf_len(&lacking) ? ", " : "", resource_name(kind));
    if (!buf_len(&lacking))
        return found(note, "memory, pids and cpus");
    return error_set(
        note,
        "none for %s. Only --memory, --cpus below 1 and root's --pids need one. " CGROUPS_ADVICE,
        buf_string(&lacking));
}

const struct check doctor_checks[] = {
    {"namespaces", true, try_namespaces}, {"nftables", true, try_nftables},
    {"landlock", true, try_landlock},     {"seccomp", true, try_seccomp},
    {"cgroups", false, try_cgroups},      {0},
};

bool doctor_try(const struct check *check, struct error *note)
{
    int ends[2], status;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(note, "cannot make the trial");

    AUTO_CLOSE int reader = ends[0];
    pid_t child = fork();

    if (child == 0) {
        bool works = check->attempt(note);

        _exit(fd_write_all(ends[1], slice_of(note->text)) && works ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    fd_close(&ends[1]);
    if (child < 0 || waitpid(child, &status, 0) != child)
        return error_errno(note, "cannot make the trial");

    ssize_t len = read(reader, note->text, sizeof(note->text) - 1);

    if (len <= 0)
        return error_set(note, "the trial was killed, perhaps by a system call filter; run keymoat "
                               "outside that");
    note->text[len] = '\0';
    return status == 0;
}

bool doctor_is_satisfied(void)
{
    struct error note;

    for (const struct check *check = doctor_checks; check->name; check++)
        if (check->is_required && !doctor_try(check, &note))
            return false;
    return true;
}
