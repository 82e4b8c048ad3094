#include "confine/seccomp_filter.h"

#include <errno.h>
#include <linux/keyctl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "confine/seccomp_programs.h"

int seccomp_program_install(const struct sock_fprog *program, unsigned long flags)
{
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
               ? (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program)
               : -1;
}

static bool install(const struct sock_fprog *program, const char *whose, struct error *error)
{
    return seccomp_program_install(program, 0) == 0 ||
           error_set(error,
                     "cannot install the %s system call filter: %s. keymoat needs a kernel with "
                     "CONFIG_SECCOMP_FILTER",
                     whose, strerror(errno));
}

bool seccomp_worker_apply(struct error *error)
{
    unsigned short count = seccomp_worker_program.len;
    AUTO_FREE struct sock_filter *code = mem_resize(NULL, count, sizeof(*code));

    for (unsigned i = 0; i < count; i++) {
        code[i] = seccomp_worker_program.filter[i];
        if (code[i].k == SECCOMP_OWN_PID)
            code[i].k = (uint32_t)getpid();
    }
    return install(&(struct sock_fprog){count, code}, "worker's", error);
}

/* The kernel itself searches a process's keyrings, for Kerberos tickets and the keys of encrypted
 * folders. Where a container's filter refuses the call, it has given us a keyring of its own. */
static bool leave_keyring(struct error *error)
{
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS ||
        errno == EPERM)
        return true;
    return error_set(error,
                     "cannot make a keyring for the sandbox: %s. Raise 'sysctl "
                     "kernel.keys.maxkeys', or end other sandboxes",
                     strerror(errno));
}

bool seccomp_workload_apply(struct error *error)
{
    return leave_keyring(error) && install(&seccomp_workload_program, "sandbox's", error);
}

bool seccomp_workload_keep_affinity(struct error *error)
{
    return install(&seccomp_affinity_program, "sandbox's", error);
}

bool seccomp_worker_holds(void)
{
    /* Unfiltered, this is EBADF. */
    return syscall(SYS_fchdir, -1) < 0 && errno == ENOSYS;
}

bool seccomp_workload_holds(void)
{
    /* Unfiltered, this is EBADF. */
    return ioctl(-1, TIOCSTI, "") < 0 && errno == EPERM;
}
