/* The last step: from a child of init to the command, found as a shell would find it. */
#include "sandbox/exec_command.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "sandbox/rlimits.h"

/* execvp()'s errno does not tell: any folder on PATH that cannot be searched makes it EACCES. */
static bool exists(const char *command)
{
    const char *path = getenv("PATH");

    if (strchr(command, '/'))
        return access(command, F_OK) == 0 || errno == EACCES;
    for (struct slice rest = slice_of(path ? path : "/bin:/usr/bin"), folder; rest.len;) {
        slice_split(&rest, ':', &folder);

        AUTO_FREE char *candidate =
            mem_format("%.*s%s%s", SLICE_ARG(folder), folder.len ? "/" : "", command);

        if (*command && access(candidate, F_OK) == 0)
            return true;
    }
    return false;
}

_Noreturn void exec_or_exit(char *const *arguments)
{
    const char *command = arguments[0];

    execvp(command, arguments);

    int cause = errno;

    if (!exists(command)) {
        print_line(PRINT_ERROR, "%s: command not found", command);
        _exit(STATUS_NOT_FOUND);
    }
    if (cause == ENOENT) {
        print_line(PRINT_ERROR, "cannot run %s: the interpreter that it names was not found",
                   command);
        _exit(STATUS_NOT_FOUND);
    }
    print_line(PRINT_ERROR, "cannot run %s: %s", command, strerror(cause));
    _exit(STATUS_CANNOT_EXECUTE);
}

_Noreturn void exec_command(const struct plan *plan, const struct inheritance *inheritance)
{
    if (!rlimits_impose(&plan->limits)) {
        print_line(PRINT_ERROR, "cannot set the command's limits: %m");
        _exit(STATUS_RUN_FAILED);
    }
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    environ = plan->variables.items; /* so that its own PATH is the one searched */
    exec_or_exit(plan->command.items);
}

int workload_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
