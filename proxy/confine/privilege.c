/* The first process of a user namespace has every capability in it, but loses them at execve()
 * unless it is root there. Init keeps a few as ambient capabilities. */
#include "confine/privilege.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"

static const unsigned long setup_capabilities[] = {
    CAP_SYS_ADMIN,        /* mounts */
    CAP_DAC_READ_SEARCH,  /* hiding what is in a folder that the user has closed, and could open */
    CAP_NET_ADMIN,        /* addresses, routes and nftables */
    CAP_NET_BIND_SERVICE, /* the listeners' low ports */
    CAP_NET_RAW,          /* the sockets that see refused connections */
    CAP_SYS_RESOURCE,     /* the limit on further mount namespaces */
    CAP_SETPCAP,          /* emptying the bounding set */
};

static bool set_capabilities(uint32_t mask)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{mask, mask, mask}};

    return syscall(SYS_capset, &header, sets) == 0;
}

bool privilege_keep_across_exec(void)
{
    uint32_t mask = 0;

    for (size_t i = 0; i < COUNT_OF(setup_capabilities); i++)
        mask |= 1U << setup_capabilities[i];
    if (!set_capabilities(mask))
        return false;
    for (size_t i = 0; i < COUNT_OF(setup_capabilities); i++)
        if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, setup_capabilities[i], 0UL, 0UL) != 0)
            return false;
    return true;
}

void privilege_hide_memory(bool hide)
{
    prctl(PR_SET_DUMPABLE, hide ? 0UL : 1UL, 0UL, 0UL, 0UL);
}

static bool write_setting(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && fd_write_all(fd, slice_of(text));
}

bool privilege_map_user(uid_t uid, gid_t gid, struct error *error)
{
    AUTO_FREE char *uid_map = mem_format("%u %u 1", uid, uid);
    AUTO_FREE char *gid_map = mem_format("%u %u 1", gid, gid);

    /* Without privilege outside, gid_map can be written only once setgroups() is denied. */
    if (write_setting("/proc/self/uid_map", uid_map) &&
        write_setting("/proc/self/setgroups", "deny") &&
        write_setting("/proc/self/gid_map", gid_map))
        return true;
    return privilege_refused(error, "set up the user namespace");
}

bool privilege_drop(struct error *error)
{
    /* Without these bits, uid 0 would get its capabilities back at execve(). */
    bool done = prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED, 0UL, 0UL, 0UL) == 0;

    for (unsigned long each = 0; done && prctl(PR_CAPBSET_READ, each, 0UL, 0UL, 0UL) >= 0; each++)
        done = prctl(PR_CAPBSET_DROP, each, 0UL, 0UL, 0UL) == 0;

    return done ? privilege_drop_capabilities(error)
                : error_errno(error, "cannot give up the sandbox's capabilities");
}

/* The workload may be the same user. Not being dumpable keeps it from tracing this process, or
 * opening its memory and descriptors. */
bool privilege_drop_capabilities(struct error *error)
{
    return (set_capabilities(0) && prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
            prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0) ||
           error_errno(error, "cannot give up capabilities");
}

static bool has_at_most(int count)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 &&
           __builtin_popcount(sets[0].permitted) + __builtin_popcount(sets[1].permitted) <= count &&
           prctl(PR_GET_NO_NEW_PRIVS, 0UL, 0UL, 0UL, 0UL) == 1;
}

bool privilege_is_dropped(void)
{
    return has_at_most(0);
}

bool privilege_is_at_most(int count)
{
    return has_at_most(count) && prctl(PR_GET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0;
}

static struct __user_cap_data_struct first_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, sets);
    return sets[0];
}

static bool narrow_capabilities(uint32_t effective, uint32_t permitted)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{effective, permitted, 0}};

    return syscall(SYS_capset, &header, sets) == 0;
}

bool privilege_has(unsigned capability)
{
    return first_capabilities().effective & (1U << capability);
}

bool privilege_use_only(unsigned capability)
{
    return narrow_capabilities(1U << capability, first_capabilities().permitted);
}

/* With no new privileges, not even root gets the others back at execve(). */
bool privilege_keep_only(unsigned capability)
{
    return narrow_capabilities(1U << capability, 1U << capability) &&
           prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
           prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 0;
}

static bool setting_is(const char *path, struct slice value)
{
    AUTO_BUF struct buf content = {0};
    struct error ignored;

    return file_read(path, 64, &content, &ignored) && slice_equal(buf_slice(&content), value);
}

struct userns_settings privilege_read_settings(void)
{
    return (struct userns_settings){
        .apparmor_restricts =
            setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", S("1\n")),
        .clone_disabled = setting_is("/proc/sys/kernel/unprivileged_userns_clone", S("0\n")),
        .limit_is_zero = setting_is("/proc/sys/user/max_user_namespaces", S("0\n")),
    };
}

const char *privilege_advice(struct userns_settings settings, int cause)
{
    if (settings.limit_is_zero)
        return "User namespaces are turned off; turn them on with "
               "'sudo sysctl user.max_user_namespaces=16384'";
    if (cause == ENOSPC || cause == EUSERS)
        return "A limit on namespaces has been reached; raise the one that is too low among "
               "'sysctl user', or end other sandboxes";
    if (cause == EINVAL || cause == ENOSYS)
        return "This kernel lacks a kind of namespace; keymoat needs CONFIG_USER_NS, "
               "CONFIG_NET_NS, CONFIG_PID_NS, CONFIG_IPC_NS and CONFIG_UTS_NS";
    if (cause != EPERM && cause != EACCES)
        return "Check that /proc is mounted, and the limits on processes, files and memory";
    if (settings.clone_disabled)
        return "User namespaces are reserved for root; allow them with "
               "'sudo sysctl kernel.unprivileged_userns_clone=1'";
    if (settings.apparmor_restricts)
        return "AppArmor restricts user namespaces here; copy keymoat's profile, which allows "
               "'userns', from deploy/apparmor/keymoat to /etc/apparmor.d, and load it with 'sudo "
               "apparmor_parser -r /etc/apparmor.d/keymoat'";
    return "Something forbids user namespaces here: a container's seccomp or AppArmor profile, a "
           "chroot, or systemd's RestrictNamespaces; lift that, or run keymoat outside it";
}

bool privilege_refused(struct error *error, const char *step)
{
    int cause = errno;

    return error_set(error, "cannot %s: %s. %s", step, strerror(cause),
                     privilege_advice(privilege_read_settings(), cause));
}
