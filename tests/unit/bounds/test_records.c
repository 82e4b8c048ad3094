/* The limits on what is written down, and on reading it back. */
#include "tests/unit/bounds/fixture.h"

#include <sys/mman.h>

#include "audit/backlog.h"
#include "ipc/counters.h"
#include "learn/generalize_paths.h"
#include "learn/observed.h"
#include "logs/reader.h"
#include "logs/replay.h"
#include "request/denials_file.h"
#include "tests/unit/audit/fixture.h"
#include "tests/unit/config/fixture.h"

#define REQUEST                                                                       \
    "{\"type\":\"request\",\"verdict\":\"allow\",\"service\":\"" POLICY_LEARNER "\"," \
    "\"scheme\":\"https\",\"port\":443,\"method\":\"GET\",\"host\":\"h%zu.test\",\"path\":\"%s\"}"

static const char *value_on_record(size_t len)
{
    unlink("log");

    AUTO_WRITER struct writer writer = writer_open("log");

    audit_record_dns(writer.log, padded("", len, "!"));
    writer_seal(&writer);

    AUTO_FREE char *text = scratch_read("log");

    return strstr(text, "a!") ? NULL : "cut";
}

static const char *members(size_t count)
{
    struct json_flat found;

    return json_flat_read(repeat("{\"m\":0", ",\"m#\":0", count - 1, "}"), &found);
}

/* It is no record, but it is read as far as to find that. */
static const char *line_to_verify(size_t len)
{
    scratch_write("line", padded("{\"type\":\"", len + 1, "\"}\n"));
    words = report_on("line").problem;
    return strstr(words.text, "longer") ? words.text : NULL;
}

static void count_results(void *count, const struct entry *entry)
{
    *(size_t *)count += entry_has(entry, "status") && entry_is(entry, "request");
}

static const char *read_log(struct slice text, size_t *results)
{
    CLEANUP(strings_free) struct strings files = {0};
    const struct reader reader = {.files = &files, .take = count_results, .owner = results};

    scratch_write("log", text);
    strings_add(&files, "log");
    return reader_run(&reader, &words) == READ_WHOLE ? NULL : words.text;
}

static const char *line_to_show(size_t len)
{
    return read_log(padded("{\"type\":\"", len + 1, "\"}\n"), &(size_t){0});
}

static const char *decisions_awaiting_results(size_t count)
{
    size_t results = 0;

    assert_null(read_log(repeat("", "{\"type\":\"request\",\"id\":#,\"verdict\":\"allow\"}\n",
                                count, "{\"type\":\"result\",\"id\":1,\"status\":200}\n"),
                         &results));
    return results ? NULL : "shown without its result";
}

static const char *backlog(size_t size)
{
    struct audit_backlog waiting = {0};
    size_t kept = audit_backlog_keep(&waiting, padded("", size, "\n"));

    buf_free(&waiting.lines);
    return kept ? NULL : "lost";
}

static const struct entry *request_to(size_t host, const char *path)
{
    static struct entry entry;
    AUTO_FREE char *line = mem_format(REQUEST, host, path);

    assert_null(entry_parse(&entry, slice_of(line)));
    return &entry;
}

static const char *changes_of_a_replay(size_t count)
{
    AUTO_POLICY struct policy *policy = LOAD(.allows = {"other.test"});
    CLEANUP(replay_free) struct replay replay;

    replay_start(&replay, policy, &(const struct session_values){0});
    for (size_t i = 0; i < count; i++)
        replay_take(&replay, request_to(i, "/"));
    assert_int_equal(replay.changed, count);
    return replay.changes.count == count ? NULL : "only counted";
}

static const char *observed_routes(size_t count)
{
    CLEANUP(observed_free) struct observed observed = {0};

    for (size_t i = 0; i < count; i++)
        observed_take(&observed, request_to(i, "/"));
    return observed.is_full ? "left out" : NULL;
}

/* As though enough had gone before for one more request to bring it to `size`. */
static const char *observed_bytes(size_t size)
{
    CLEANUP(observed_free) struct observed alone = {0}, last = {0};

    observed_take(&alone, request_to(0, "/"));
    last.bytes = size - alone.bytes;
    observed_take(&last, request_to(0, "/"));
    return last.is_full ? "left out" : NULL;
}

static const char *learned_segments(size_t count)
{
    CLEANUP(strings_free) struct strings paths = {0}, patterns = {0};

    strings_add(&paths, repeat("", "/a", count, "").ptr);
    generalize_paths(&paths, LEARN_READ_BREADTH, &patterns);
    error_set(&words, "%s", patterns.items[0]);
    return strcmp(words.text, paths.items[0]) == 0 ? NULL : words.text;
}

static const char *tallied_subject(size_t len)
{
    static struct counters counters;

    counters.entry_count = 0;
    counters_add(&counters, REASON_BAD_REQUEST, padded("", len, ""), S(""));
    return strlen(counters.entries[0].subject) == len ? NULL : "cut";
}

/* What the file of recent denials holds when one more comes. */
static const char *denials_file(size_t size)
{
    AUTO_CLOSE int fd = memfd_create("denials", MFD_CLOEXEC);

    assert_true(fd_write_all(fd, repeat("", "\n", size, "")));
    denials_file_post(fd, S("one more"));
    return (size_t)lseek(fd, 0, SEEK_END) > size ? NULL : "halved";
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_MOST(AUDIT_TEXT_MAX, value_on_record, "cut"),
        AT_MOST(AUDIT_MEMBERS_MAX, members, "too many members"),
        AT_MOST(AUDIT_LINE_MAX, line_to_verify, "longer than any record"),
        AT_MOST(AUDIT_LINE_MAX, line_to_show, "longer than any record"),
        AT_MOST(AUDIT_BACKLOG_MAX, backlog, "lost"),
        AT_MOST(LOGS_HELD_MAX, decisions_awaiting_results, "without its result"),
        AT_MOST(LOGS_CHANGES_MAX, changes_of_a_replay, "only counted"),
        AT_MOST(LEARN_ROUTES_MAX, observed_routes, "left out"),
        AT_MOST(LEARN_BYTES_MAX, observed_bytes, "left out"),
        AT_MOST(LEARN_DEPTH_MAX, learned_segments, "/a/**"),
        AT_MOST(COUNTERS_TEXT_MAX - 1, tallied_subject, "cut"),
        AT_MOST(DENIALS_FILE_MAX - 1, denials_file, "halved"),
    };

    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
