/* Any process may be killed at any instruction, with the lock held or not. So a write is a small
 * transaction: raise `torn`, write, switch to the new position with one store, lower `torn`.
 * Whoever next finds it raised cuts the file back to the position. What is cut was never acted on,
 * since its flush had not returned.
 *
 * A stream cannot be cut, so there `torn` is never up during a wait. A line joins the chain with
 * its first byte, and its rest is kept in shared memory for whoever has the lock next. */
#include "audit/log.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "audit/writer.h"
#include "base/bounds.h"
#include "base/file.h"
#include "base/mem.h"
#include "json/writer.h"

struct slice audit_clock_read(struct audit_clock *clock)
{
    const size_t len = sizeof(clock->text) - 1;
    struct timespec now;
    struct tm parts;

    clock_gettime(CLOCK_REALTIME, &now);
    if ((now.tv_sec != clock->second || !clock->text[0]) && gmtime_r(&now.tv_sec, &parts)) {
        strftime(clock->text, sizeof(clock->text), "%Y-%m-%dT%H:%M:%S.000000Z", &parts);
        clock->second = now.tv_sec;
    }
    for (long rest = now.tv_nsec / 1000, place = 0; place < 6; rest /= 10, place++)
        clock->text[len - 2 - (size_t)place] = (char)('0' + rest % 10);
    return (struct slice){clock->text, len};
}

struct audit_log *audit_log_new(struct error *error)
{
    struct audit_log *log = NEW(struct audit_log);

    log->sink.fd = -1;
    log->head = log->seen.link = audit_link_first();
    if (audit_shared_open(&log->shared, error))
        return log;
    audit_log_free(log);
    return NULL;
}

bool audit_log_open(struct audit_log *log, const char *path, struct error *error)
{
    log->path = mem_strdup(path);
    return audit_sink_open(path, &log->sink, error) &&
           (audit_shared_offer_file(&log->shared, log->sink.fd) ||
            error_errno(error, "cannot share the audit log %s", path));
}

/* The descriptor is fetched now, while there is surely room for it. If the log rotates meanwhile,
 * it is for a newer file than `log->file` says, and the first write fetches it again. */
void audit_log_attach(struct audit_log *log, const char *path, bool is_file)
{
    log->path = mem_strdup(path);
    log->file = audit_shared_position(&log->shared).file;
    log->sink = (struct audit_sink){audit_shared_copy_file(&log->shared), is_file};
}

void audit_log_set_stamp(struct audit_log *log, struct slice members)
{
    buf_add(&log->stamp, members);
}

void audit_log_free(struct audit_log *log)
{
    if (!log)
        return;
    audit_shared_close(&log->shared);
    fd_close(&log->sink.fd);
    buf_free(&log->stamp);
    buf_free(&log->queue);
    buf_free(&log->set_aside.lines);
    buf_free(&log->batch);
    buf_free(&log->lines);
    buf_free(&log->backlog.lines);
    free(log->path);
    free(log);
}

void audit_log_enter_child(struct audit_log *log)
{
    buf_clear(&log->queue);
    buf_clear(&log->backlog.lines);
    log->backlog.lost = 0;
    log->needs_gap_record = false;
    log->is_child = true;
    log->shared.self = 0;
}

void audit_log_list_descriptors(const struct audit_log *log, struct descriptors *kept)
{
    VEC_PUSH(*kept, log->sink.fd);
    VEC_PUSH(*kept, log->shared.liveness_fd);
    VEC_PUSH(*kept, log->shared.child_end);
}

bool audit_log_is_file(const struct audit_log *log)
{
    return log->sink.is_file;
}

uint64_t audit_log_next_id(struct audit_log *log)
{
    return atomic_fetch_add(&log->shared.memory->last_id, 1) + 1;
}

struct buf *audit_log_begin(struct audit_log *log, struct slice type)
{
    audit_line_add_stamp(&log->queue, audit_clock_read(&log->clock), type);
    if (buf_len(&log->stamp))
        buf_add(&log->queue, buf_slice(&log->stamp));
    return &log->queue;
}

struct slice audit_log_time(const struct audit_log *log)
{
    return slice_of(log->clock.text);
}

static bool undo_torn_write(struct audit_log *log)
{
    struct audit_shared_memory *memory = log->shared.memory;

    if (memory->torn && log->sink.is_file &&
        ftruncate(log->sink.fd, (off_t)audit_shared_position(&log->shared).size) == 0)
        memory->torn = false;
    log->is_broken = memory->torn && !log->sink.is_file;
    return !memory->torn;
}

static bool find_file(struct audit_log *log)
{
    uint64_t file = audit_shared_position(&log->shared).file;

    if (log->is_child && (file != log->file || log->sink.fd < 0)) {
        fd_close(&log->sink.fd); /* first, in case descriptors have run out */
        log->sink.fd = audit_shared_copy_file(&log->shared);
        if (log->sink.fd >= 0)
            log->file = file;
    }
    return log->sink.fd >= 0 && !(log->is_child && log->shared.memory->moving);
}

static bool write_failed(const struct audit_log *log, struct error *error)
{
    if (errno != EAGAIN)
        return error_errno(error, "cannot write the audit log %s", log->path);
    error_set(error, "cannot write the audit log %s: its reader has stopped reading", log->path);
    errno = EAGAIN;
    return false;
}

static bool await_room(const struct audit_log *log, unsigned timeout_ms, struct error *error)
{
    return log->sink.is_file ||
           audit_sink_await_room(&log->sink, MIN(timeout_ms, AUDIT_READER_MS)) ||
           write_failed(log, error);
}

bool audit_writer_finish(struct audit_log *log, unsigned timeout_ms, struct error *error)
{
    struct audit_shared_memory *memory = log->shared.memory;

    for (struct slice rest = audit_shared_unsent(&log->shared); rest.len && !log->sink.is_file;) {
        if (!await_room(log, timeout_ms, error))
            return false;
        memory->torn = true;

        size_t written = audit_sink_write(&log->sink, rest);

        slice_take(&rest, written);
        memory->unsent_len = (unsigned)rest.len;
        memory->torn = false;
        if (written == 0)
            return write_failed(log, error);
    }
    return true;
}

static bool check_state(struct audit_log *log, struct error *error)
{
    const char *problem = NULL;

    if (log->sealed)
        problem = "it is sealed";
    else if (!find_file(log))
        problem = "its next file is out of reach";
    else if (!undo_torn_write(log))
        problem = "half a write cannot be taken back";
    else
        return true;
    errno = EIO;
    return error_set(error, "the audit log %s cannot go on: %s", log->path, problem);
}

bool audit_writer_lock(struct audit_log *log, unsigned timeout_ms, struct error *error)
{
    if (!audit_shared_lock(&log->shared, timeout_ms))
        return error_errno(error, "cannot lock the audit log %s", log->path);
    if (check_state(log, error) && audit_writer_finish(log, timeout_ms, error) &&
        await_room(log, timeout_ms, error))
        return true;
    audit_shared_unlock(&log->shared);
    return false;
}

void audit_writer_end_line(struct audit_log *log, size_t start, struct audit_position *position)
{
    struct slice line = buf_slice(&log->lines);

    slice_take(&line, start);
    audit_link_advance(&position->link, line);
    position->size += line.len + 1;
    buf_add_byte(&log->lines, '\n');
}

void audit_writer_link_lines(struct audit_log *log, struct slice queued,
                             struct audit_position *position)
{
    for (struct slice members; slice_split(&queued, '\n', &members);) {
        size_t start = buf_len(&log->lines);

        audit_line_add_link(&log->lines, &position->link);
        buf_add(&log->lines, members);
        audit_writer_end_line(log, start, position);
    }
}

bool audit_writer_commit(struct audit_log *log, const struct audit_position *next,
                         struct error *error)
{
    struct audit_shared_memory *memory = log->shared.memory;
    const struct slice lines = buf_slice(&log->lines);
    struct slice rest = lines;

    memory->torn = true;
    size_t written = slice_take(&rest, audit_sink_write(&log->sink, lines)).len;
    bool is_chained = rest.len == 0 || (written && !log->sink.is_file &&
                                        audit_shared_set_unsent(&log->shared, rest));

    buf_clear(&log->lines);
    if (!is_chained) {
        write_failed(log, error);
        memory->torn = written > 0;
        undo_torn_write(log);
        return false;
    }
    audit_shared_move(&log->shared, next);
    memory->torn = false;
    if (next->size - lines.len < memory->full_size && next->size >= memory->full_size)
        audit_shared_wake(&log->shared);
    return true;
}

/* The first line, and as many more as a pipe takes whole or not at all. */
static struct slice front_for_stream(struct slice queued)
{
    struct slice front = {queued.ptr, 0}, line;

    for (size_t size = 0; slice_split(&queued, '\n', &line); front.len += line.len + 1) {
        size += AUDIT_LINK_TEXT_MAX + line.len + 1;
        if (size > PIPE_BUF && front.len)
            break;
    }
    return front;
}

/* What joins the chain is taken from `queued`. */
static bool write_lines(struct audit_log *log, struct slice *queued, struct error *error)
{
    bool done = true;

    while (done && queued->len) {
        if (!audit_writer_lock(log, AUDIT_LOCK_MS, error))
            return false;

        struct audit_position position = audit_shared_position(&log->shared);
        struct slice front = log->sink.is_file ? *queued : front_for_stream(*queued);

        audit_writer_link_lines(log, front, &position);
        done = audit_writer_commit(log, &position, error);
        if (done)
            slice_take(queued, front.len);
        done = done && audit_writer_finish(log, AUDIT_READER_MS, error);
        audit_shared_unlock(&log->shared);
    }
    return done;
}

static bool write_gap(struct audit_log *log, struct error *error)
{
    AUTO_BUF struct buf gap = {0};
    struct json_writer json = json_writer_resume(&gap);
    struct audit_clock clock = {0};

    audit_line_add_stamp(&gap, audit_clock_read(&clock), S("gap"));
    buf_add(&gap, buf_slice(&log->stamp));
    json_write_number(&json, "lost", log->backlog.lost);
    json_end_object(&json);
    json_end_line(&json);

    struct slice rest = buf_slice(&gap);
    bool done = write_lines(log, &rest, error);

    if (rest.len == 0) {
        log->shared.memory->held -= log->backlog.lost;
        log->backlog.lost = 0;
    }
    return done;
}

/* A step at a time, so that each try costs little while there is no room. */
static bool write_backlog(struct audit_log *log, struct error *error)
{
    for (struct slice front; (front = audit_backlog_front(&log->backlog)).len;) {
        size_t len = front.len;
        bool done = write_lines(log, &front, error);

        log->shared.memory->held -= audit_backlog_drop(&log->backlog, len - front.len);
        if (!done)
            return false;
    }
    buf_free(&log->backlog.lines);
    return write_gap(log, error);
}

static void hold(struct audit_log *log, struct audit_backlog *backlog, struct slice lines)
{
    uint64_t lost_before = backlog->lost;
    size_t kept = audit_backlog_keep(backlog, lines);

    log->shared.memory->held += kept + backlog->lost - lost_before;
}

void audit_log_set_aside(struct audit_log *log)
{
    hold(log, &log->set_aside, buf_slice(&log->queue));
    buf_clear(&log->queue);
    log->has_set_aside = true;
}

void audit_log_take_queue(struct audit_log *log)
{
    struct buf emptied = log->batch;

    if (log->has_set_aside) {
        audit_backlog_keep(&log->backlog, buf_slice(&log->set_aside.lines));
        log->backlog.lost += log->set_aside.lost;
        buf_free(&log->set_aside.lines);
        log->set_aside.lost = 0;
        log->has_set_aside = false;
        log->needs_gap_record = true;
    }
    log->batch = log->queue;
    log->queue = emptied;
}

bool audit_log_write_taken(struct audit_log *log, struct error *error)
{
    struct slice rest = buf_slice(&log->batch);
    bool written =
        (!log->needs_gap_record || write_backlog(log, error)) && write_lines(log, &rest, error);

    if (!written)
        hold(log, &log->backlog, rest);
    log->needs_gap_record = !written;
    log->chained = buf_len(&log->batch) - rest.len;
    buf_clear(&log->batch);
    return written;
}

bool audit_log_flush(struct audit_log *log, struct error *error)
{
    audit_log_take_queue(log);
    return audit_log_write_taken(log, error);
}

size_t audit_log_queued(const struct audit_log *log)
{
    return buf_len(&log->queue);
}

size_t audit_log_chained(const struct audit_log *log)
{
    return log->chained;
}

bool audit_log_is_broken(const struct audit_log *log)
{
    return log->is_broken;
}
