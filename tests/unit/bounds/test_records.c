/* The limits on what is written down, and on reading it back. */
#include "audit/early_lines.h"
#include "tests/unit/bounds/fixture.h"

#include <sys/mman.h>

#include "audit/backlog.h"
#include "ipc/counters.h"
#include "learn/generalize_paths.h"
#include "learn/observed.h"
#include "logs/reader.h"
#include "logs/replay.h"
#include "request/approval.h"
#include "request/denials_file.h"
#include "supervisor/ask_url.h"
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

static const char *merged_runs(size_t count)
{
    AUTO_BUF struct buf log = {0};
    size_t results = 0;

    buf_add(&log,
            repeat("", "{\"type\":\"request\",\"run\":\"#\",\"id\":1,\"verdict\":\"allow\"}\n",
                   count, ""));
    buf_add(&log,
            repeat("", "{\"type\":\"result\",\"run\":\"#\",\"id\":1,\"status\":200}\n", count, ""));
    assert_null(read_log(buf_slice(&log), &results));
    return results == count ? NULL : "unpaired";
}

static const char *early_line_bytes(size_t size)
{
    CLEANUP(early_lines_free) struct early_lines lines = {0};
    struct audit_link link = audit_link_first();

    return early_lines_add(&lines, audit_hash_slice(&link.prev),
                           padded("", size - sizeof(struct early_line), ""), 1)
               ? NULL
               : "no room";
}

static const char *tenants_with_metrics(size_t count)
{
    AUTO_FREE struct counters *counters = NEW(struct counters);

    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = mem_format("t%zu", i);

        if (!counters_of_tenant(counters, name))
            return "no room";
    }
    assert_ptr_equal(counters_of_tenant(counters, "t0"), counters->tenants);
    return NULL;
}

static const char *answers_for_the_run(size_t count)
{
    CLEANUP(strings_free) struct strings approved = {0};

    for (size_t i = 0; i < count; i++)
        approval_remember(&approved, i ? "later" : "first", S(""));
    return strings_contain(&approved, "first") ? NULL : "forgotten";
}

static const char *approver(size_t len)
{
    AUTO_BUF struct buf answer = {0};
    const char start[] = "{\"answer\":\"once\",\"by\":\"";

    return ask_url_read_answer(padded(start, len + strlen(start) + 2, "\"}"), &answer) ? NULL
                                                                                       : "refused";
}

/* Another tenant's client of the same name is admitted whatever these have done. */
static const char *posts(size_t count, size_t clients)
{
    CLEANUP(ask_url_free) struct ask_url ask_url = {0};
    bool is_admitted = true;

    for (size_t i = 0; i < count && is_admitted; i++) {
        AUTO_FREE char *question = mem_format("{\"policy\":\"a\",\"client\":\"%zu\"}", i % clients);

        is_admitted = ask_url_admit(&ask_url, slice_of(question), &words);
    }
    assert_true(ask_url_admit(&ask_url, S("{\"policy\":\"b\",\"client\":\"0\"}"), &words));
    return is_admitted ? NULL : words.text;
}

static const char *posts_of_a_client(size_t count)
{
    return posts(count, 1);
}

static const char *posts_of_a_tenant(size_t count)
{
    return posts(count, count);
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
    for (size_t i = 0; i < count; i++) {
        struct entry entry = *request_to(i, "/");

        entry.run_notes = &(struct run_notes){0};
        replay_take(&replay, &entry);
    }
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
        AT_MOST(LOGS_RUNS_MAX, merged_runs, "unpaired"),
        AT_MOST(LOGS_EARLY_MAX, early_line_bytes, "no room"),
        AT_MOST(METRICS_TENANTS_MAX, tenants_with_metrics, "no room"),
        AT_MOST(APPROVED_MAX, answers_for_the_run, "forgotten"),
        AT_MOST(APPROVER_MAX, approver, "refused"),
        AT_MOST(ASK_CLIENT_PER_MINUTE, posts_of_a_client, "its client"),
        AT_MOST(ASK_TENANT_PER_MINUTE, posts_of_a_tenant, "its policy"),
        AT_MOST(LOGS_CHANGES_MAX, changes_of_a_replay, "only counted"),
        AT_MOST(LEARN_ROUTES_MAX, observed_routes, "left out"),
        AT_MOST(LEARN_BYTES_MAX, observed_bytes, "left out"),
        AT_MOST(LEARN_DEPTH_MAX, learned_segments, "/a/**"),
        AT_MOST(COUNTERS_TEXT_MAX - 1, tallied_subject, "cut"),
        AT_MOST(DENIALS_FILE_MAX - 1, denials_file, "halved"),
    };

    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
