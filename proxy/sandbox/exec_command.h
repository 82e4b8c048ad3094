/* Becoming the user's command. */
#pragma once

#include <signal.h>

#include "sandbox/plan.h"

/* What keymoat was started with, and init has had to change. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

/* If the command cannot be run, says why and exits as a shell would. */
_Noreturn void exec_command(const struct plan *plan, const struct inheritance *inheritance);

/* A status from waitpid(), as a shell would report it. */
int workload_status(int wait_status);

/* execvp(). If that fails, say why, and exit as a shell would. */
_Noreturn void exec_or_exit(char *const *arguments);
