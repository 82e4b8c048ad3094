/* Reading a file that lies where a workload can write, such as a project's .env. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* As file_read(), but only a regular file, and through no link that a workload could have made, in
 * this run or an earlier one. `path` is absolute. */
MUST_USE bool read_nofollow(const char *path, size_t max, struct buf *out, struct error *error);

/* The reading alone. `fd` is what opening `path` gave; if that is -1, errno says why. */
MUST_USE bool read_regular(int fd, const char *path, size_t max, struct buf *out,
                           struct error *error);
