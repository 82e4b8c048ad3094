/* Writing the audit log (docs/audit-format.md).
 *
 * The supervisor makes the log, and its children go on using the same object. The chain's position
 * is in shared memory, so it outlives any worker. Each process queues its own records, and they
 * join the chain when it flushes. Signing and rotation are in signer.h.
 *
 * The caller must ignore SIGPIPE and SIGXFSZ, so that a lost reader or a limit on file size gives
 * an error instead of killing the process. */
#pragma once

#include "audit/chain.h"
#include "audit/key.h"
#include "base/file.h"

struct audit_log;

/* It has no file yet, so that children can inherit it before the supervisor has loaded anything. */
MUST_USE struct audit_log *audit_log_new(struct error *error);

/* Begin the chain in a new file. An existing regular file at `path` is moved aside. "-" is
 * standard output. */
MUST_USE bool audit_log_open(struct audit_log *log, const char *path, struct error *error);

/* In a child that was forked before audit_log_open(): get a descriptor for the current file. `path`
 * is for messages. */
void audit_log_attach(struct audit_log *log, const char *path, bool is_file);

/* Have this process add these members to each record but the signatures. */
void audit_log_set_stamp(struct audit_log *log, struct slice members);

void audit_log_free(struct audit_log *log);

/* Just after fork(): what the parent has yet to write is left to the parent. */
void audit_log_enter_child(struct audit_log *log);

/* Add the descriptors that a child must keep in order to write. */
void audit_log_list_descriptors(const struct audit_log *log, struct descriptors *kept);

/* Whether the log is a regular file, and not a pipe or a device. */
bool audit_log_is_file(const struct audit_log *log);

/* A number for a request or connection, unique in this chain across workers. */
uint64_t audit_log_next_id(struct audit_log *log);

/* For record.c: begin a record in this process's queue. The caller adds `,"name":value` for each
 * further member, and then `}` and a newline. */
MUST_USE struct buf *audit_log_begin(struct audit_log *log, struct slice type);

/* The time of the record that this process began last. */
struct slice audit_log_time(const struct audit_log *log);

/* Write what this process has queued (record.h): to a file, in one write(). On failure the log
 * still verifies. Of what is not in the chain by then, decisions to allow are dropped, and the rest
 * waits for a later flush (backlog.h). It waits for the lock, a stream's reader and the disk. */
MUST_USE bool audit_log_flush(struct audit_log *log, struct error *error);

/* A flush in two halves. During the second, another thread may make records, and call the two
 * functions that follow. */
void audit_log_take_queue(struct audit_log *log);
MUST_USE bool audit_log_write_taken(struct audit_log *log, struct error *error);

/* The length of the queue, in bytes. */
size_t audit_log_queued(const struct audit_log *log);

/* Treat what is queued as if its flush had failed. */
void audit_log_set_aside(struct audit_log *log);

/* How many bytes of the queue that was last taken are in the chain. After a failure, a stream may
 * have some, and the next flush by any process finishes the last of their lines. */
size_t audit_log_chained(const struct audit_log *log);

/* Whether a flush has found that a process died within a write to a stream. Nobody knows what that
 * wrote, so the log can never go on. */
bool audit_log_is_broken(const struct audit_log *log);
