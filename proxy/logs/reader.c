#include "logs/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "audit/chain.h"
#include "base/file.h"
#include "logs/find_files.h"
#include "logs/pairing.h"

enum {
    READ_SIZE = 64 * KIB
};

struct read_state {
    const struct reader *reader;
    struct pairing pairing;
    uint64_t next_seq;
    const char *path;
    uint64_t line_number, skipped;
    time_t searched_at; /* for the file that comes next */
    struct error *error;
};

static bool refuse_file(const struct read_state *state, struct slice start)
{
    const char *cause = "is not an audit log";

    if (slice_starts(start, S("\x1f\x8b")))
        cause = "is compressed: unpack it with gunzip";
    else if (slice_starts(start, S("\xff\xfe")) || slice_starts(start, S("\xfe\xff")))
        cause = "has been converted to UTF-16: convert it back with iconv";
    return error_set(state->error, "%s %s", state->path, cause);
}

static bool take_line(struct read_state *state, struct slice raw)
{
    struct slice line = entry_trim_line(raw);
    const char *fault = entry_parse(&state->pairing.entry, line);

    state->line_number++;
    if (fault && state->line_number == 1)
        return refuse_file(state, raw);
    if (fault && line.len && state->skipped++ == 0)
        error_set(state->error, "%s:%" PRIu64 ": this line was skipped, as %s", state->path,
                  state->line_number, fault);
    if (fault)
        return true;
    if (state->line_number == 1 && entry_number(&state->pairing.entry, "format") > AUDIT_FORMAT)
        return error_set(state->error, "%s is of a newer format: upgrade keymoat", state->path);
    state->next_seq = entry_number(&state->pairing.entry, "seq") + 1;
    pairing_take(&state->pairing, line, state->line_number == 1);
    return true;
}

/* Take every line there is, and leave in `rest` what follows the last. */
static bool drain(struct read_state *state, int fd, struct buf *rest)
{
    const struct reader *reader = state->reader;

    while (buf_len(rest) <= AUDIT_LINE_MAX) {
        if (reader->before_waiting && !reader->before_waiting(reader->owner))
            return error_errno(state->error, "cannot go on following %s", state->path);

        ssize_t count = TEMP_FAILURE_RETRY(read(fd, buf_reserve(rest, READ_SIZE), READ_SIZE));

        if (count < 0 && errno == EISDIR)
            return error_set(state->error, "%s is a folder: name the logs in it, as in %s/*",
                             state->path, state->path);
        if (count <= 0)
            return count == 0 || error_errno(state->error, "cannot read %s", state->path);
        buf_commit(rest, (size_t)count);
        for (struct slice text = buf_slice(rest), line;
             slice_split(&text, '\n', &line) && line.len <= AUDIT_LINE_MAX;) {
            if (!take_line(state, line))
                return false;
            buf_consume(rest, line.len + 1);
        }
    }
    return error_set(state->error, "%s:%" PRIu64 ": this line is longer than any record",
                     state->path, state->line_number + 1);
}

/* A folder may hold thousands of logs, so it is searched only around the time of a change. */
static void seek_later_files(struct read_state *state, struct strings *later_files)
{
    AUTO_FREE char *copy = mem_strdup(state->path);
    struct stat folder;

    if (stat(dirname(copy), &folder) == 0 &&
        folder.st_mtime + LOGS_SETTLE_S >= state->searched_at) {
        state->searched_at = time(NULL);
        log_files_find_run(state->path, pairing_run_id(&state->pairing), state->next_seq,
                           later_files);
    }
}

/* With `later_files`, wait for the seal, or for files that carry the chain on. */
static bool read_file(struct read_state *state, const char *path, struct strings *later_files)
{
    AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    AUTO_BUF struct buf rest = {0};

    state->path = path;
    state->line_number = 0;
    state->searched_at = 0;
    if (fd < 0)
        return error_errno(state->error, "cannot read %s", path);
    if (!drain(state, fd, &rest))
        return false;

    /* The writer may yet cut off an unfinished line, so it is read afresh each time. */
    while (later_files && !later_files->count && !state->pairing.is_sealed &&
           lseek(fd, -(off_t)buf_len(&rest), SEEK_CUR) >= 0) {
        buf_clear(&rest);
        pairing_deliver_long_running(&state->pairing);
        seek_later_files(state, later_files);
        if (!later_files->count)
            poll(NULL, 0, LOGS_FOLLOW_MS);
        if (!drain(state, fd, &rest))
            return false;
    }

    /* Half a last line is what a kill leaves, and nothing was done on the strength of it. */
    if (!entry_parse(&state->pairing.entry, entry_trim_line(buf_slice(&rest))))
        return take_line(state, buf_slice(&rest));
    if (!state->line_number && !buf_len(&rest))
        return error_set(state->error, "%s is empty", path);
    return state->line_number || refuse_file(state, buf_slice(&rest));
}

static bool read_files(struct read_state *state, const struct strings *files,
                       struct strings *later_files)
{
    for (size_t i = 0; i < files->count; i++) {
        bool follows = state->reader->before_waiting && i + 1 == files->count;

        if (!read_file(state, files->items[i], follows ? later_files : NULL))
            return false;
    }
    return true;
}

enum reading reader_run(const struct reader *reader, struct error *error)
{
    struct read_state state = {
        reader, {.take = reader->take, .owner = reader->owner}, .error = error};
    CLEANUP(strings_free) struct strings later_files = {0};
    bool done = read_files(&state, reader->files, &later_files);

    while (done && later_files.count) {
        CLEANUP(strings_free) struct strings files = later_files;

        later_files = (struct strings){0};
        done = read_files(&state, &files, &later_files);
    }
    pairing_finish(&state.pairing);
    if (done && state.skipped > 1)
        error_set(error, "%s; so were %" PRIu64 " more", error->text, state.skipped - 1);
    return !done ? READ_FAILED : state.skipped ? READ_WITH_HOLES : READ_WHOLE;
}
