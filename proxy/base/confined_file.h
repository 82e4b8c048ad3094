/* Reading files in a folder that somebody else fills, who must not have us read any other.
 *
 * Kubernetes makes each name at the top of a volume a link to the same name in `..data`. So the
 * entry that belongs to that somebody may be a link, but only to something of the same name. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Open what confined_file_read() would read, with these flags. */
MUST_USE int confined_file_open(const char *path, size_t entry_len, int flags);

/* Append a regular file of at most `max` bytes. The first `entry_len` bytes of `path` name the
 * entry: the file itself, or a folder out of which the rest cannot lead, whatever its links are and
 * however they change meanwhile. On failure errno says why, too. */
MUST_USE bool confined_file_read(const char *path, size_t entry_len, size_t max, struct buf *out,
                                 struct error *error);
