/* What init tells keymoat about a system call of the workload's, before that call goes ahead. The
 * call may yet fail, and a workload can change a path after init has read it. So this shows what an
 * ordinary program did, and never proves that a file was left alone.
 *
 * Each record travels on a pipe as it lies in memory, followed by its path and a NUL. The pipe's
 * modification time is no earlier than the latest call, whether or not that was reported. */
#pragma once

#include <sys/stat.h>

#include "base/macros.h"

enum file_call_kind {
    FILE_CALL_WRITE,  /* it opens `file` for writing or, if there is none, makes it */
    FILE_CALL_RENAME, /* it gives this name to `file`, by a rename or a link */
    FILE_CALL_REMOVE, /* it takes this name from `file` */

    /* These have only a path. */
    FILE_CALL_BESIDE_PROJECT, /* it will fail, since the folders round the project are read-only */
    FILE_CALL_READ_ONLY,      /* it will fail; the path is that of the view's entry */
    FILE_CALL_MOUNT_POINT,    /* it will fail, since a mount point cannot be removed or renamed */

    /* Init has no listener, or may not read a caller's memory. It is sent once, with no path. */
    FILE_CALL_UNOBSERVED,
};

/* It is all zero if there is no such file. */
struct file_identity {
    uint64_t device, inode, size, changed_ns;
    uint64_t born_ns; /* 0 if the file system does not keep it */
    uint64_t mode;
};

struct file_call {
    uint64_t time_ns; /* by the clock that stamps files */
    struct file_identity folder, file;
    int32_t thread; /* as numbered inside */
    int32_t number; /* of the system call */
    uint32_t kind;
    uint32_t path_size;
};

/* The arguments are statx()'s. `is_mount_point` may be NULL. */
struct file_identity file_identify(int folder, const char *path, int flags, bool *is_mount_point);

static inline bool file_is_same(const struct file_identity *a, const struct file_identity *b)
{
    return a->mode && a->device == b->device && a->inode == b->inode && a->born_ns == b->born_ns;
}
