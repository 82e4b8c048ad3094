#include "store/revocation_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mem.h"
#include "store/redis.h"

enum {
    HEADER_MAX = sizeof("18446744073709551615\n"),
    SLACK = 4096, /* of lapsed entries, which are not worth a new file */
};

static char *path_in(const char *state_folder)
{
    return mem_format("%s/" REVOCATION_FILE, state_folder);
}

static bool damaged(const char *path, struct error *error)
{
    return error_set(error, "%s is damaged: mend it, or move it away and revoke again", path);
}

/* Half a line is being written, or was when its writer died. Nobody was told that it is stored. */
static struct slice whole_lines(struct slice text)
{
    while (text.len && text.ptr[text.len - 1] != '\n')
        text.len--;
    return text;
}

static bool load(const char *path, struct buf *file, struct revocations *revocations,
                 struct error *error)
{
    uint64_t epoch;

    if (!file_read(path, REVOCATION_FILE_MAX, file, error))
        return errno == ENOENT;

    struct slice lines = whole_lines(buf_slice(file));

    return !buf_len(file) ||
           (redis_take_number(&lines, &epoch) &&
            revocations_apply(revocations, lines, time(NULL))) ||
           damaged(path, error);
}

bool revocation_file_read(const char *state_folder, struct revocations *revocations,
                          struct error *error)
{
    AUTO_FREE char *path = path_in(state_folder);
    AUTO_BUF struct buf file = {0};

    return load(path, &file, revocations, error);
}

static bool append(const char *path, struct slice line, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);

    return (fd >= 0 && fd_write_all(fd, line) && fdatasync(fd) == 0) ||
           error_errno(error, "cannot write %s", path);
}

static bool replace(const char *path, struct slice lines, struct error *error)
{
    AUTO_BUF struct buf file = {0};
    uint64_t epoch;

    if (getrandom(&epoch, sizeof(epoch), 0) != sizeof(epoch))
        return error_errno(error, "cannot get random bytes");
    buf_format(&file, "%" PRIu64 "\n", epoch | 1);
    buf_add(&file, lines);

    /* If root writes it, the gateway's user must still read it. The folder keeps others out. */
    return file_replace(path, buf_slice(&file), 0644, error);
}

bool revocation_file_put(const char *state_folder, const char *name, time_t until,
                         struct revocation_change *change, struct error *error)
{
    AUTO_FREE char *path = path_in(state_folder);
    AUTO_CLOSE int folder = open(state_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(revocations_free) struct revocations revocations = {0};
    AUTO_BUF struct buf file = {0}, line = {0}, live = {0};

    if (folder < 0 || flock(folder, LOCK_EX) != 0)
        return error_errno(error, "cannot lock %s", state_folder);
    if (!load(path, &file, &revocations, error))
        return false;
    change->before = revocations_find(&revocations, name);
    change->after = until && change->before > until ? change->before : until;
    if (change->after == change->before)
        return true;
    if (!change->before && revocations.table.count >= REVOCATIONS_MAX)
        return error_set(error, REVOCATIONS_FULL);
    revocation_write(&line, name, change->after);
    revocations_write(&live, &revocations);
    if (slice_ends(buf_slice(&file), S("\n")) && buf_len(&file) < 2 * buf_len(&live) + SLACK)
        return append(path, buf_slice(&line), error);
    buf_add(&live, buf_slice(&line));
    return replace(path, buf_slice(&live), error);
}

static bool read_at(int fd, uint64_t offset, size_t size, struct buf *out)
{
    ssize_t count = pread(fd, buf_reserve(out, size), size, (off_t)offset);

    buf_commit(out, count > 0 ? (size_t)count : 0);
    return count >= 0;
}

bool revocation_file_answer(const char *state_folder, struct slice question, struct buf *answer,
                            struct error *error)
{
    AUTO_FREE char *path = path_in(state_folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUF struct buf start = {0}, batch = {0};
    uint64_t known_epoch, cursor, epoch;

    if (fd < 0 ? errno != ENOENT : !read_at(fd, 0, HEADER_MAX, &start))
        return error_errno(error, "cannot read %s", path);
    if (!buf_len(&start)) {
        buf_add(answer, S("0 0 0\n"));
        return true;
    }

    struct slice rest = buf_slice(&start);

    if (!redis_take_number(&rest, &epoch))
        return damaged(path, error);
    if (!redis_take_number(&question, &known_epoch) || !redis_take_number(&question, &cursor) ||
        known_epoch != epoch)
        cursor = buf_len(&start) - rest.len;
    if (!read_at(fd, cursor, STORE_BATCH_SIZE, &batch))
        return error_errno(error, "cannot read %s", path);

    struct slice lines = whole_lines(buf_slice(&batch));
    bool has_more = buf_len(&batch) == STORE_BATCH_SIZE;

    buf_format(answer, "%" PRIu64 " %" PRIu64 " %d\n", epoch, cursor + lines.len, has_more);
    buf_add(answer, lines);
    return lines.len || !has_more || damaged(path, error);
}
