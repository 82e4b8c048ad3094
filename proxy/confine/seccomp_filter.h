/* Filtering the system calls of this process and its descendants, for good. */
#pragma once

#include <linux/filter.h>

#include "base/error.h"

/* Returns what seccomp(2) does. */
MUST_USE int seccomp_program_install(const struct sock_fprog *program, unsigned long flags);

/* Permit only the calls that the worker needs. */
MUST_USE bool seccomp_worker_apply(struct error *error);

/* Leave the user's session keyring, and close the exits that namespaces leave open. */
MUST_USE bool seccomp_workload_apply(struct error *error);

/* From now on, none of the processes can move to other CPUs. */
MUST_USE bool seccomp_workload_keep_affinity(struct error *error);

/* Each tries one of the calls that its filter refuses. */
bool seccomp_worker_holds(void);
bool seccomp_workload_holds(void);
