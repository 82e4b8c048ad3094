/* Any other call fails with ENOSYS, so that a newer library falls back to an older call, and a call
 * through another ABI kills the process. Among what is left out: starting programs and
 * processes; signalling or tracing others; executable memory; writing, making or removing a file by
 * name; and Unix, packet and raw sockets. */
#include "config.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "confine/seccomp_programs.h"
#include "seccomp_rules/rules.h"

struct permit {
    int call;
    struct scmp_arg_cmp where[3]; /* as many as are not zeroed */
};

/* The kernel ignores the upper half of an int, so a comparison must too. */
#define BITS(index, mask, value)                 \
    {                                            \
        index, SCMP_CMP_MASKED_EQ, mask, (value) \
    }
#define IS(index, value)   BITS(index, UINT32_MAX, value)
#define LACKS(index, bits) BITS(index, bits, 0)
#define TYPE_IS(type)      BITS(1, UINT32_MAX & ~(unsigned)(SOCK_NONBLOCK | SOCK_CLOEXEC), type)
#define PERMIT(name, ...) \
    {                     \
        SCMP_SYS(name),   \
        {                 \
            __VA_ARGS__   \
        }                 \
    }
#define ANY \
    {       \
        0   \
    }

#define WRITING (O_ACCMODE | O_CREAT | O_TRUNC)
#define THREAD                                                                          \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

/* libseccomp passes over a name that this architecture lacks. */
static const struct permit permits[] = {
    /* The event loop, and the pipe that libevent makes for signals. */
    PERMIT(epoll_create1, ANY),
    PERMIT(epoll_ctl, ANY),
    PERMIT(epoll_wait, ANY),
    PERMIT(epoll_pwait, ANY),
    PERMIT(epoll_pwait2, ANY),
    PERMIT(pipe2, ANY),
    PERMIT(eventfd2, ANY), /* to take the loop back from its standby */

    /* Traffic, monitor calls, the log, and messages for the person. */
    PERMIT(read, ANY),
    PERMIT(write, ANY),
    PERMIT(writev, ANY),
    PERMIT(recv, ANY),
    PERMIT(recvfrom, ANY),
    PERMIT(recvmsg, ANY),
    PERMIT(send, ANY),
    PERMIT(sendto, ANY),
    PERMIT(sendmsg, ANY),
    PERMIT(shutdown, ANY),
    PERMIT(close, ANY),

    /* Clients, where they meant to go, and who they are. */
    PERMIT(accept4, ANY),
    PERMIT(getsockopt, ANY),
    PERMIT(getsockname, ANY),
    PERMIT(getpeername, ANY),

    /* Servers and resolvers. Protocol 0 is TCP or UDP. */
    PERMIT(socket, IS(0, AF_INET), TYPE_IS(SOCK_STREAM), IS(2, 0)),
    PERMIT(socket, IS(0, AF_INET6), TYPE_IS(SOCK_STREAM), IS(2, 0)),
    PERMIT(socket, IS(0, AF_INET), TYPE_IS(SOCK_DGRAM), IS(2, 0)),
    PERMIT(socket, IS(0, AF_INET6), TYPE_IS(SOCK_DGRAM), IS(2, 0)),
    PERMIT(connect, ANY),
    PERMIT(setsockopt, IS(1, IPPROTO_TCP), IS(2, TCP_NODELAY)),   /* no waiting to fill a packet */
    PERMIT(setsockopt, IS(1, SOL_SOCKET), IS(2, SO_KEEPALIVE)),   /* to notice a dead server, */
    PERMIT(setsockopt, IS(1, IPPROTO_TCP), IS(2, TCP_KEEPIDLE)),  /* this soon, */
    PERMIT(setsockopt, IS(1, IPPROTO_TCP), IS(2, TCP_KEEPINTVL)), /* and this often */
    PERMIT(setsockopt, IS(1, SOL_SOCKET), IS(2, SO_LINGER)),      /* to pass a reset on */
    PERMIT(setsockopt, IS(1, SOL_SOCKET), IS(2, SO_MARK)),        /* to leave a pod */
    PERMIT(ioctl, IS(1, FIONREAD)),                               /* c-ares: how much has arrived */
    PERMIT(ioctl, IS(1, SIOCGIFINDEX)), /* c-ares: a link-local resolver's interface, */
    PERMIT(ioctl, IS(1, SIOCGIFNAME)),  /* by name or by number */

    /* The host's own addresses, which are refused as private. */
    PERMIT(socket, IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)),
    PERMIT(bind, ANY),

    /* A monitor call's answer, and TLS inside a proxy's TLS. A pair of datagram sockets could be
     * pointed at any socket of the host's. */
    PERMIT(socketpair, IS(0, AF_UNIX), TYPE_IS(SOCK_SEQPACKET)),
    PERMIT(socketpair, IS(0, AF_UNIX), TYPE_IS(SOCK_STREAM)),

    /* Flags of descriptors. O_ASYNC would have the kernel send signals. */
    PERMIT(fcntl, IS(1, F_GETFD)),
    PERMIT(fcntl, IS(1, F_SETFD)),
    PERMIT(fcntl, IS(1, F_GETFL)),
    PERMIT(fcntl, IS(1, F_SETFL), LACKS(2, O_ASYNC)),
    PERMIT(fcntl64, IS(1, F_GETFD)),
    PERMIT(fcntl64, IS(1, F_SETFD)),
    PERMIT(fcntl64, IS(1, F_GETFL)),
    PERMIT(fcntl64, IS(1, F_SETFL), LACKS(2, O_ASYNC)),

    /* The log: its lock, the wait for that and for a slow reader, and taking back half a write. */
    PERMIT(fcntl, IS(1, F_SETLK)),
    PERMIT(fcntl, IS(1, F_GETLK)),
    PERMIT(fcntl64, IS(1, F_SETLK)),
    PERMIT(fcntl64, IS(1, F_GETLK)),
    PERMIT(nanosleep, ANY),
    PERMIT(clock_nanosleep, ANY),
    PERMIT(clock_nanosleep_time64, ANY),
    PERMIT(poll, ANY),
    PERMIT(ppoll, ANY),
    PERMIT(ppoll_time64, ANY),
    PERMIT(ftruncate, ANY),
    PERMIT(ftruncate64, ANY),

    /* The workload's file of recent denials, the budgets, and the copies of the resolver's files.
     */
    PERMIT(lseek, ANY),
    PERMIT(_llseek, ANY),
    PERMIT(pread64, ANY),
    PERMIT(pwrite64, ANY),
    PERMIT(fcntl, IS(1, F_SETLKW)),
    PERMIT(fcntl64, IS(1, F_SETLKW)),

    /* The system's roots and the resolver's files. Landlock says which. */
    PERMIT(open, LACKS(1, WRITING)),
    PERMIT(openat, LACKS(2, WRITING)),
    PERMIT(stat, ANY),
    PERMIT(stat64, ANY),
    PERMIT(fstat, ANY),
    PERMIT(fstat64, ANY),
    PERMIT(newfstatat, ANY),
    PERMIT(fstatat64, ANY),
    PERMIT(statx, ANY),

    /* The allocator. */
    PERMIT(brk, ANY),
    PERMIT(mmap, LACKS(2, PROT_EXEC)),
    PERMIT(mmap2, LACKS(2, PROT_EXEC)),
    PERMIT(mprotect, LACKS(2, PROT_EXEC)),
    PERMIT(mremap, ANY),
    PERMIT(munmap, ANY),
    PERMIT(madvise, ANY),
    PERMIT(sysinfo, ANY), /* qsort() asks how much memory there is */

    /* Threads for large bodies, and the loop's standby. They are under this filter and the Landlock
     * rules too. The flags of clone3() cannot be seen from here, and without it the C library uses
     * clone(). */
    PERMIT(clone, IS(0, THREAD)),
    PERMIT(set_robust_list, ANY),
    PERMIT(rseq, ANY),
    PERMIT(exit, ANY),

    /* The time, where the vDSO does not give it. */
    PERMIT(clock_gettime, ANY),
    PERMIT(clock_gettime64, ANY),
    PERMIT(gettimeofday, ANY),
    PERMIT(time, ANY),

    PERMIT(getrandom, ANY), /* keys and DNS ids */
    PERMIT(getpid, ANY),    /* OpenSSL: whether it has been forked, and so must reseed */
    PERMIT(futex, ANY),     /* OpenSSL: the end of each pthread_once() */
    PERMIT(futex_time64, ANY),
    PERMIT(uname, ANY), /* c-ares: the default domain */

    /* libevent and OpenSSL: whether the environment is to be believed. */
    PERMIT(getuid, ANY),
    PERMIT(geteuid, ANY),
    PERMIT(getgid, ANY),
    PERMIT(getegid, ANY),

    /* Going on after a stop, and ending. abort() signals its own process. */
    PERMIT(restart_syscall, ANY),
    PERMIT(rt_sigreturn, ANY),
    PERMIT(rt_sigprocmask, ANY),
    PERMIT(rt_sigaction, ANY),
    PERMIT(gettid, ANY),
    PERMIT(tgkill, IS(0, SECCOMP_OWN_PID)),
    PERMIT(exit_group, ANY),

#ifdef __SANITIZE_ADDRESS__
    /* LeakSanitizer stops the process from a second task that shares its memory, and reports name
     * functions. Landlock keeps the tracing inside. */
    PERMIT(clone, IS(0, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED)),
    PERMIT(ptrace, ANY),
    PERMIT(prctl, ANY),
    PERMIT(wait4, ANY),
    PERMIT(sched_getaffinity, ANY), /* for the bounds of a new thread's stack */
    PERMIT(getppid, ANY),
    PERMIT(getdents, ANY),
    PERMIT(getdents64, ANY),
    PERMIT(sched_yield, ANY),
    PERMIT(sigaltstack, ANY),
    PERMIT(readlink, ANY),
    PERMIT(readlinkat, ANY),
    PERMIT(ioctl, IS(1, TCGETS)),
#endif
};

bool rules_add_worker(scmp_filter_ctx filter)
{
    for (const struct permit *permit = permits; permit < permits + COUNT_OF(permits); permit++) {
        unsigned count = 0;

        while (count < COUNT_OF(permit->where) && permit->where[count].op)
            count++;
        if (seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, permit->call, count, permit->where) != 0)
            return false;
    }
    return true;
}
