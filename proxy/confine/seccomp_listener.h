/* Hearing of the workload's system calls that make, write or remove a file, by seccomp's user
 * notification (seccomp_unotify(2)). Every call goes ahead unchanged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/macros.h"

enum notified_kind {
    NOTIFIED_OPEN,     /* for writing, or with O_CREAT */
    NOTIFIED_OPEN_HOW, /* openat2(), whose `flags` is the address of its struct open_how */
    NOTIFIED_MAKE,     /* a folder, a symbolic link or a node */
    NOTIFIED_LINK,
    NOTIFIED_RENAME,
    NOTIFIED_REMOVE,
};

struct notified_path {
    int folder;       /* a descriptor of the caller's, or AT_FDCWD */
    uint64_t address; /* in the caller's memory */
};

struct notified_call {
    uint64_t id;
    pid_t thread;
    int number; /* in the caller's ABI */
    enum notified_kind kind;
    struct notified_path target;
    struct notified_path source; /* of a link or a rename */
    uint64_t flags;              /* as the most general call of its kind takes them */
};

/* Filter this process and its descendants, and return the descriptor on which their calls arrive.
 * The process must make no such call afterwards, since it would wait for itself. Returns -1 if the
 * kernel refuses, as it does where an outer sandbox is listening already. */
MUST_USE int seccomp_listener_open(void);

/* Call when `listener` is readable. False if the call has been interrupted since. */
MUST_USE bool seccomp_listener_receive(int listener, struct notified_call *call);

/* Let a call that has been received go ahead. */
void seccomp_listener_continue(int listener, uint64_t id);

/* Or make it fail with the errno `cause`. */
void seccomp_listener_fail(int listener, uint64_t id, int cause);
