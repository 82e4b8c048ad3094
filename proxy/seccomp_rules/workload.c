/* A short list of refusals, since a workload may be any program. Each fails as it would on a kernel
 * without the feature or with it turned off, which programs already cope with. */
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "seccomp_rules/rules.h"

static const struct {
    int call;
    unsigned error;
} refused_calls[] = {
    /* A ring makes sockets without a system call. */
    {SCMP_SYS(io_uring_setup), EPERM},
    {SCMP_SYS(io_uring_enter), EPERM},
    {SCMP_SYS(io_uring_register), EPERM},
    /* Keys are open to their owner's uid from any namespace, and request_key() runs a helper on
     * the host. */
    {SCMP_SYS(add_key), EPERM},
    {SCMP_SYS(keyctl), EPERM},
    {SCMP_SYS(request_key), EPERM},
    /* It can start a child in another cgroup, even through a read-only mount, and its flags are out
     * of a filter's sight. C libraries fall back to clone(). */
    {SCMP_SYS(clone3), ENOSYS},
};

/* Only these families are known to stay inside a network namespace; vsock, for one, does not. The
 * arguments of socketcall() cannot be seen, so libseccomp lets it make no socket at all. */
static bool refuse_families(scmp_filter_ctx filter, int call)
{
    uint32_t refusal = SCMP_ACT_ERRNO(EAFNOSUPPORT);

    for (unsigned family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6 &&
            seccomp_rule_add(filter, refusal, call, 1, SCMP_A0(SCMP_CMP_EQ, family, 0)) != 0)
            return false;
    return seccomp_rule_add(filter, refusal, call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK, 0)) == 0;
}

/* The kernel ignores the upper half of a request, so the comparison must too. */
static bool refuse_ioctl(scmp_filter_ctx filter, unsigned request)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1,
                            SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, request)) == 0;
}

bool rules_add_workload(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < COUNT_OF(refused_calls); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(refused_calls[i].error), refused_calls[i].call,
                             0) != 0)
            return false;
    return refuse_families(filter, SCMP_SYS(socket)) &&
           refuse_families(filter, SCMP_SYS(socketpair)) && refuse_ioctl(filter, TIOCSTI) &&
           refuse_ioctl(filter, TIOCLINUX);
}

bool rules_add_affinity(scmp_filter_ctx filter)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(sched_setaffinity), 0) == 0;
}
