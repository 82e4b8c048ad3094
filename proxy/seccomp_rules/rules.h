/* The rules of keymoat's seccomp filters. Each function adds some to an empty filter. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/macros.h"

MUST_USE bool rules_add_worker(scmp_filter_ctx filter);
MUST_USE bool rules_add_workload(scmp_filter_ctx filter);
MUST_USE bool rules_add_affinity(scmp_filter_ctx filter);
MUST_USE bool rules_add_listener(scmp_filter_ctx filter);

/* Print an initialiser of a struct seccomp_notified for each of the listener's calls in `abi`. */
void rules_print_notified(uint32_t abi);
