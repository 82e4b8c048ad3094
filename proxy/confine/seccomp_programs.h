/* What the build makes of the rules in seccomp_rules/. Compiling them at each start would add a
 * fifteenth to its time. */
#pragma once

#include <linux/filter.h>

#include "confine/seccomp_listener.h"

extern const struct sock_fprog seccomp_worker_program, seccomp_workload_program,
    seccomp_affinity_program, seccomp_listener_program;

/* In the worker's program, this stands for its process id. It is no other constant there. */
#define SECCOMP_OWN_PID 0x7e1f1d00

/* Which of a call's arguments is which. They are counted from 1, so that 0 means none. */
struct seccomp_form {
    enum notified_kind kind;
    uint8_t folder, path, flags, source_folder, source_path;
    unsigned implied_flags;
};

/* The calls that the listener hears of, in each ABI. The last is zeroed. */
extern const struct seccomp_notified {
    uint32_t abi;
    int number;
    struct seccomp_form form;
} seccomp_notified_calls[];
