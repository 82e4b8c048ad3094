/* The audit log. What begins with a brace is read as a log, by the verifier and by every view of
 * one: what they write is well formed, and a learned policy loads. Anything else is recorded as a
 * workload's words: the log verifies and reads back, until one of its bits is changed.
 *
 * Seeds: tests/e2e/format-1/audit.jsonl tests/unit/json/test_reader tests/unit/base/test_escape
 * Words: proxy/audit/record proxy/audit/verify proxy/logs/entry proxy/logs/export */
#include <fcntl.h>

#include "audit/record.h"
#include "audit/signer.h"
#include "learn/observed.h"
#include "logs/export.h"
#include "logs/reader.h"
#include "logs/replay.h"
#include "logs/report.h"
#include "logs/table.h"
#include "tests/fuzz/rules.h"
#include "json/reader.h"

#define AUTO_VERIFIER CLEANUP(audit_verifier_free) struct audit_verifier

static struct audit_key *key;
static struct policy *policy;

FUZZ_SET_UP()
{
    make_scratch();
    MUST(key = audit_key_open(scratch, &error));
    policy = policy_of("services: {api: {hosts: api.example.test, allow: GET /v1/**}}");
}

static struct audit_verifier verify(const char *path)
{
    struct audit_verifier verifier = {.trusted = *audit_key_public(key)};

    audit_verify_file(&verifier, path);
    CHECK(verifier.reports.count >= 1);
    return verifier;
}

static enum audit_status standing_of(struct slice log)
{
    AUTO_VERIFIER verifier = verify(file_of(log));

    CHECK(verifier.reports.count == 1);
    return verifier.reports.items[0].standing;
}

static enum reading read_log(const char *path, void (*take)(void *, const struct entry *),
                             void *owner)
{
    char *files[] = {(char *)path};

    return reader_run(
        &(struct reader){.files = &(struct strings){files, 1}, .take = take, .owner = owner},
        &error);
}

struct views {
    struct log_table rows;
    struct observed observed;
    struct replay replay;
    struct report report;
};

static void check_export(void (*add)(struct buf *, const struct entry *), const struct entry *entry)
{
    AUTO_BUF struct buf line = {0};

    add(&line, entry);
    CHECK(!json_check(buf_slice(&line)));
    CHECK(slice_find(buf_slice(&line), '\n') == buf_len(&line) - 1);
}

static void show(void *owner, const struct entry *entry)
{
    struct views *views = owner;
    AUTO_BUF struct buf table = {0};

    check_export(export_add_json, entry);
    check_export(export_add_otlp, entry);
    log_table_add(&views->rows, &table, entry);
    for (struct slice rest = buf_slice(&table), line; slice_split(&rest, '\n', &line);)
        CHECK(is_printable(line));
    observed_take(&views->observed, entry);
    replay_take(&views->replay, entry);
    report_take(&views->report, entry);
}

static void check_observed(struct observed *observed)
{
    AUTO_BUF struct buf text = {0};

    observed_add_policy(&text, observed, policy, &(struct strings){0});

    AUTO_POLICY struct policy *learned = policy_of(buf_string(&text));

    FOR_EACH (observed_route, observed->observed_routes)
        FOR_EACH (path, (*observed_route)->paths)
            CHECK(policy_decide_test(
                      learned, &(struct test_request){.endpoint = (*observed_route)->endpoint,
                                                      .method = (*observed_route)->method.name,
                                                      .target = *path})
                      .allow);
}

/* No text of a log's can open or close an element. */
static size_t count_tags(const struct report *report, const struct audit_verifier *verifier)
{
    AUTO_BUF struct buf page = {0};
    size_t count = 0;

    report_add_page(&page, report, verifier, NULL);
    for (struct slice rest = buf_slice(&page), text; slice_split(&rest, '<', &text);)
        count++;
    return count;
}

static void try_log(struct slice log)
{
    const char *path = file_of(log);
    AUTO_VERIFIER verifier = {.trusted = *audit_key_public(key)};
    struct views views = {0};

    signed_lines_observe(&views.report.signed_lines, &verifier);
    audit_verify_file(&verifier, path);
    CHECK(verifier.reports.count >= 1);
    FOR_EACH (report, verifier.reports)
        CHECK(report->standing >= AUDIT_OTHER_KEY); /* nobody else has ours */
    replay_start(&views.replay, policy, &(const struct session_values){0});
    read_log(path, show, &views);
    if (slice_contains(log, S("<")) || slice_contains(log, S("\\u003")))
        CHECK(count_tags(&views.report, &verifier) ==
              count_tags(&(struct report){0}, &(struct audit_verifier){0}));
    if (views.observed.observed_routes.count)
        check_observed(&views.observed);
    observed_free(&views.observed);
    replay_free(&views.replay);
    report_free(&views.report);
}

/* Into a pipe, which need not be synced. */
static void write_log(struct slice text, struct buf *out)
{
    int ends[2];

    CHECK(pipe2(ends, O_CLOEXEC) == 0);

    AUTO_FREE char *path = mem_format("/proc/self/fd/%d", ends[1]);
    struct audit_log *log = audit_log_new(&error);

    MUST(log && audit_log_open(log, path, &error));
    audit_record_start(
        log, &(struct audit_start){"run", "hash", "curl", &(struct audit_settings){0}}, key);
    audit_record_request(
        log, &(struct audit_decision){
                 .id = 1,
                 .method = text,
                 .target = text,
                 .content = text,
                 .caller = &(struct audit_caller){.session = S("verdict=allow\nuser=\"}\n")}});
    MUST(audit_log_seal(log, key, &error));
    audit_log_free(log);
    close(ends[1]);
    for (ssize_t count; (count = read(ends[0], buf_reserve(out, KIB), KIB)) > 0;)
        buf_commit(out, (size_t)count);
    close(ends[0]);
}

struct recollection {
    struct slice text;
    size_t entries;
};

static void compare(void *owner, const struct entry *entry)
{
    struct recollection *written = owner;

    written->entries++;
    if (entry_is(entry, "request") && is_printable(written->text))
        CHECK(slice_equal(entry_text(entry, "path"), http_target_path(written->text)));
}

static void try_recording(struct slice text)
{
    struct recollection written = {.text = text};
    AUTO_BUF struct buf log = {0};
    size_t place = 0;

    write_log(text, &log);
    CHECK(standing_of(buf_slice(&log)) == AUDIT_SEALED);
    CHECK(read_log(file_of(buf_slice(&log)), compare, &written) == READ_WHOLE);
    CHECK(written.entries == 2);

    for (size_t i = 0; i < text.len; i++)
        place = place * 31 + (uint8_t)text.ptr[i];
    log.data[place / 8 % buf_len(&log)] ^= (char)(1 << place % 8);
    CHECK(standing_of(buf_slice(&log)) != AUDIT_SEALED);
}

FUZZ(input)
{
    if (slice_starts(input, S("{")))
        try_log(input);
    else
        try_recording(slice_take(&input, 64));
}
