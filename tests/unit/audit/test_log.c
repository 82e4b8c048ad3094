#include "tests/unit/audit/fixture.h"

#include <cJSON.h>
#include <glob.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "audit/shared_state.h"

static struct error error;

static off_t size_of(const char *path)
{
    struct stat info = {0};

    assert_int_equal(stat(path, &info), 0);
    return info.st_size;
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit;

    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static int status_of(pid_t child)
{
    int status = 0;

    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void assert_sealed_with(const char *path, uint64_t records)
{
    struct audit_report report = report_on(path);

    assert_string_equal(report.problem.text, "");
    assert_int_equal(report.standing, AUDIT_SEALED);
    assert_int_equal(report.next.seq, records);
}

TEST(records_hold_what_they_were_given_and_no_query)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    struct audit_decision decision = {
        .id = 7,
        .method = S("GET"),
        .target = S("/x?key=private"),
        .allow = true,
        .service = "api",
        .rule = "GET /x",
        .credential = "TOKEN",
        .caller = &(struct audit_caller){.client = "ci"},
    };
    struct endpoint endpoint;

    assert_true(endpoint_parse(SCHEME_HTTPS, S("api.example.test"), &endpoint));
    decision.endpoint = &endpoint;
    audit_record_request(writer.log, &decision);
    audit_record_connect(writer.log, &(struct audit_decision){8, .reason = REASON_BAD_REQUEST});
    audit_record_result(writer.log, &(struct audit_result){7, 200, 1, 2, 3,
                                                           &(struct address){AF_INET, {192, 0, 2}},
                                                           .reason = REASON_NONE});
    audit_record_dns(writer.log, S("a.test"));
    audit_record_worker_lost(writer.log, W_EXITCODE(0, SIGKILL));
    audit_record_end(writer.log, &(struct audit_end){3, 4, 5, 6});
    writer_seal(&writer);

    AUTO_FREE char *text = scratch_read("log");

    assert_text_contains(text, "\"request\",\"id\":7,\"method\":\"GET\",\"scheme\":\"https\","
                               "\"host\":\"api.example.test\",\"port\":443,\"path\":\"/x\","
                               "\"verdict\":\"allow\",\"service\":\"api\",\"rule\":\"GET /x\","
                               "\"credential\":\"TOKEN\",\"client\":\"ci\"}\n");
    assert_text_contains(text, "\"id\":8,\"verdict\":\"deny\",\"reason\":\"bad_request\"}\n");
    assert_text_contains(text, "\"id\":7,\"status\":200,\"bytes_up\":1,\"bytes_down\":2,"
                               "\"duration_us\":3,\"upstream\":\"192.0.2.0\"}\n");
    assert_text_contains(text, "\"dns\",\"name\":\"a.test\"}\n");
    assert_text_contains(text, "\"worker_lost\",\"signal\":9}\n");
    assert_text_contains(text, "\"exit_status\":3,\"allowed\":4,\"denied\":5,\"failed\":6}\n");
    assert_sealed_with("log", 8);
    assert_int_equal(scratch_mode("log"), 0600);

    struct audit_hash head = audit_log_head(writer.log).prev;
    struct audit_report report = report_on("log");

    assert_string_equal(head.text, report.next.prev.text);
}

TEST(no_text_adds_a_line_or_breaks_the_json)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    AUTO_BUF struct buf path = {0};
    struct random random = {1};

    for (int i = 0; i < 300; i++) {
        buf_clear(&path);
        random_add(&random, &path, i % 2 ? S("") : S("\"\\\n\r\x1b{},:u0"), 40);
        audit_record_request(writer.log, &(struct audit_decision){.target = buf_slice(&path)});
    }
    memset(buf_reserve(&path, AUDIT_LINE_MAX), 1, AUDIT_LINE_MAX);
    buf_commit(&path, AUDIT_LINE_MAX);
    audit_record_dns(writer.log, buf_slice(&path));
    writer_seal(&writer);
    assert_sealed_with("log", 303);

    AUTO_FREE char *text = scratch_read("log");

    assert_null(strpbrk(text, "\r\x1b\x7f"));
    for (struct slice rest = slice_of(text), line; slice_split(&rest, '\n', &line);) {
        cJSON *record = cJSON_ParseWithLength(line.ptr, line.len);

        assert_non_null(record);
        cJSON_Delete(record);
    }
}

TEST(only_new_records_earn_a_checkpoint_and_none_follows_the_seal)
{
    AUTO_WRITER struct writer writer = writer_open("log");

    assert_int_equal(report_on("log").unsigned_count, 1);
    assert_true(audit_log_checkpoint(writer.log, writer.key, &error));
    assert_true(audit_log_checkpoint(writer.log, writer.key, &error));
    assert_int_equal(report_on("log").standing, AUDIT_UNSEALED);
    assert_int_equal(report_on("log").unsigned_count, 0);
    writer_seal(&writer);
    audit_record_dns(writer.log, S("late.test"));
    assert_false(audit_log_flush(writer.log, &error));
    assert_false(audit_log_seal(writer.log, writer.key, &error));
    assert_sealed_with("log", 3);
}

/* Otherwise the child would hold the lock in its parent's name, and the parent would take it. */
static pid_t fork_writer(const struct writer *writer)
{
    pid_t child = fork();

    if (child == 0)
        audit_log_enter_child(writer->log);
    return child;
}

TEST(processes_share_one_chain_and_one_run_of_ids)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    pid_t child = fork_writer(&writer);
    bool written = true;

    for (int i = 0; i < 2000; i++) {
        audit_record_result(writer.log,
                            &(struct audit_result){.id = audit_log_next_id(writer.log)});
        written &= audit_log_flush(writer.log, &error);
    }
    if (child == 0)
        _exit(!written);
    assert_int_equal(status_of(child), 0);
    assert_int_equal(audit_log_next_id(writer.log), 4001);
    writer_seal(&writer);
    assert_sealed_with("log", 4002);
}

TEST(worker_that_dies_in_mid_write_leaves_no_torn_line)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    off_t whole = size_of("log");
    pid_t child = fork_writer(&writer);

    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(SIGXFSZ, SIG_DFL);
        limit_file_size((rlim_t)whole + 30);
        audit_record_dns(writer.log, S("torn.test"));
        _exit(audit_log_flush(writer.log, &error));
    }
    assert_int_equal(WTERMSIG(status_of(child)), SIGXFSZ);
    assert_int_equal(size_of("log"), whole + 30);
    writer_seal(&writer);
    assert_sealed_with("log", 2);
}

TEST(workers_may_be_killed_at_any_moment)
{
    AUTO_WRITER struct writer writer = writer_open("log");

    for (int round = 0; round < 40; round++) {
        off_t before = size_of("log");
        pid_t child = fork_writer(&writer);

        assert_true(child >= 0);
        while (child == 0) {
            audit_record_dns(writer.log, S("busy.test"));
            if (!audit_log_flush(writer.log, &error))
                _exit(1);
        }
        while (size_of("log") <= before && waitpid(child, NULL, WNOHANG) == 0)
            usleep(100);
        kill(child, SIGKILL);
        assert_int_equal(WTERMSIG(status_of(child)), SIGKILL);
        audit_record_worker_lost(writer.log, SIGKILL);
        assert_true(audit_log_flush(writer.log, &error));
    }
    writer_seal(&writer);
    assert_int_equal(report_on("log").standing, AUDIT_SEALED);
}

TEST(write_that_does_not_fit_is_taken_back_and_made_later)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    off_t whole = size_of("log");

    for (rlim_t room = 0; room < 300; room += 20) {
        audit_record_dns(writer.log, S("kept.test"));
        audit_record_request(writer.log, &(struct audit_decision){.allow = true});
        audit_record_request(writer.log, &(struct audit_decision){.target = S("/kept")});
        limit_file_size((rlim_t)whole + room);
        bool written = audit_log_flush(writer.log, &error);
        limit_file_size(RLIM_INFINITY);

        assert_false(written);
        assert_text_contains(error.text, "cannot write the audit log log: ");
        assert_int_equal(size_of("log"), whole);
    }
    writer_seal(&writer);
    assert_sealed_with("log", 1 + 2 * 15 + 2);

    AUTO_FREE char *text = scratch_read("log");

    assert_null(strstr(text, "allow"));
    assert_text_contains(text, "\"gap\",\"lost\":0}");
}

static size_t count_of(const char *text, struct slice part)
{
    size_t count = 0;

    for (struct slice rest = slice_of(text), line; slice_split(&rest, '\n', &line);)
        count += slice_contains(line, part);
    return count;
}

TEST(backlog_is_bounded_and_refusals_leave_room_for_results)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    static char filler[AUDIT_TEXT_MAX];
    const struct slice big = {memset(filler, 'x', sizeof(filler)), sizeof(filler)};
    const size_t many = AUDIT_BACKLOG_MAX / sizeof(filler);
    bool written = false;

    limit_file_size((rlim_t)size_of("log"));
    for (size_t i = 0; i < many; i++)
        audit_record_request(writer.log, &(struct audit_decision){.target = big});
    written |= audit_log_flush(writer.log, &error);
    audit_record_result(writer.log, &(struct audit_result){.id = 77});
    for (size_t i = 0; i < many; i++)
        audit_record_dns(writer.log, big);
    written |= audit_log_flush(writer.log, &error);
    limit_file_size(RLIM_INFINITY);
    assert_false(written);
    writer_seal(&writer);

    AUTO_BUF struct buf text = {0};

    assert_true(file_read("log", 2 * AUDIT_BACKLOG_MAX, &text, &error));

    AUTO_FREE char *gap =
        mem_format("\"lost\":%zu}", 2 * many - count_of(buf_string(&text), S("xxxx")));

    assert_in_range(buf_len(&text), AUDIT_BACKLOG_MAX - MIB, AUDIT_BACKLOG_MAX + MIB);
    assert_int_equal(count_of(buf_string(&text), S("\"result\",\"id\":77,")), 1);
    assert_int_equal(count_of(buf_string(&text), slice_of(gap)), 1);
}

TEST(records_that_die_with_their_process_are_counted_before_the_seal)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    pid_t child = fork_writer(&writer);

    if (child == 0) {
        limit_file_size((rlim_t)size_of("log"));
        audit_record_dns(writer.log, S("a.test"));
        audit_record_dns(writer.log, S("b.test"));
        _exit(audit_log_flush(writer.log, &error));
    }
    assert_int_equal(status_of(child), 0);
    writer_seal(&writer);

    AUTO_FREE char *text = scratch_read("log");

    assert_text_contains(text, "\"gap\",\"lost\":2}");
}

TEST(busy_writer_follows_the_chain_through_every_rotation)
{
    AUTO_WRITER struct writer writer = writer_open("log.00");
    CLEANUP(audit_verifier_free) struct audit_verifier verifier = {0};
    CLEANUP(strings_free) struct strings paths = {0};
    pid_t child = fork_writer(&writer);

    while (child == 0) {
        audit_record_dns(writer.log, S("busy.test"));
        if (!audit_log_flush(writer.log, &error))
            _exit(1);
        usleep(10);
    }
    strings_add(&paths, "log.00");
    while (paths.count < 30 && waitpid(child, NULL, WNOHANG) == 0) {
        assert_true(audit_log_checkpoint(writer.log, writer.key, &error));
        if (!audit_log_is_full(writer.log, 2000))
            continue;
        VEC_PUSH(paths, mem_format("log.%02zu", paths.count));
        assert_true(
            audit_log_rotate(writer.log, paths.items[paths.count - 1], &a_run, writer.key, &error));
    }
    kill(child, SIGKILL);
    assert_int_equal(WTERMSIG(status_of(child)), SIGKILL);
    assert_false(audit_log_rotate(writer.log, "log.00", &a_run, writer.key, &error));
    writer_seal(&writer);
    verifier.trusted = *audit_key_public(writer.key);
    FOR_EACH (path, paths)
        audit_verify_file(&verifier, *path);
    assert_int_equal(verifier.reports.count, 1);
    FOR_EACH (report, verifier.reports)
        assert_int_equal(report->standing, AUDIT_SEALED);
}

/* The log's object starts with its shared state, which is all that a worker shares. */
static struct audit_shared *shared_of(const struct writer *writer)
{
    return (struct audit_shared *)writer->log;
}

TEST(chain_that_a_writer_has_wound_back_is_never_signed)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    struct audit_position early = audit_shared_position(shared_of(&writer));

    audit_record_dns(writer.log, S("telling.test"));
    assert_true(audit_log_checkpoint(writer.log, writer.key, &error));
    audit_shared_move(shared_of(&writer), &early);
    shared_of(&writer)->memory->torn = true;
    for (int i = 0; i < 10; i++) {
        audit_record_dns(writer.log, S("innocent.test"));
        assert_false(audit_log_checkpoint(writer.log, writer.key, &error));
        assert_text_contains(error.text, "no longer signed");
    }
    assert_false(audit_log_seal(writer.log, writer.key, &error));
    assert_int_equal(report_on("log").unsigned_count, report_on("log").next.seq);
}

TEST(rubbish_in_the_shared_memory_is_never_signed)
{
    struct random random = {2};

    for (int round = 0; round < 100; round++) {
        AUTO_WRITER struct writer writer = writer_open(round % 2 ? "log" : "/dev/null");
        AUTO_BUF struct buf rubbish = {0};

        while (buf_len(&rubbish) < offsetof(struct audit_shared_memory, unsent))
            random_add(&random, &rubbish, S(""), 64);
        memcpy(shared_of(&writer)->memory, rubbish.data,
               offsetof(struct audit_shared_memory, unsent));
        shared_of(&writer)->memory->torn = round % 4 == 1;
        shared_of(&writer)->memory->held = round % 2 ? UINT64_MAX : 0;
        assert_false(audit_log_checkpoint(writer.log, writer.key, &error));
        assert_false(audit_log_seal(writer.log, writer.key, &error));
        unlink("log");
    }
}

TEST(writer_that_keeps_the_lock_does_not_hold_the_signer_up_for_good)
{
    AUTO_WRITER struct writer writer = writer_open("log");
    pid_t child = fork_writer(&writer);

    if (child == 0)
        _exit(audit_shared_lock(shared_of(&writer), 0) && raise(SIGSTOP));
    assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
    while (audit_log_checkpoint(writer.log, writer.key, &error))
        assert_int_equal(audit_log_head(writer.log).seq, 0);
    assert_text_contains(error.text, "cannot lock");
    kill(child, SIGKILL);
    status_of(child);
    writer_seal(&writer);
}

TEST(existing_logs_are_moved_aside_even_while_they_are_written)
{
    struct writer writers[] = {writer_open("log"), writer_open("log"), writer_open("log")};
    glob_t found;

    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        writer_seal(&writers[i]);
        writer_free(&writers[i]);
    }
    assert_int_equal(glob("log*", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 3);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_sealed_with(found.gl_pathv[i], 2);
    globfree(&found);
}

static bool can_open(const char *path)
{
    struct audit_log *log = audit_log_new(&error);
    bool is_open = log && audit_log_open(log, path, &error);

    audit_log_free(log);
    return is_open;
}

TEST(links_and_folders_are_refused)
{
    static const char *const targets[] = {"decoy", "absent", "/dev/null"};

    scratch_write("decoy", S("precious"));
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        assert_int_equal(symlink(targets[i], "log"), 0);
        assert_false(can_open("log"));
        assert_text_contains(error.text, "symbolic link");
        unlink("log");
    }

    AUTO_FREE char *decoy = scratch_read("decoy");

    assert_string_equal(decoy, "precious");
    assert_int_equal(access("absent", F_OK), -1);
    assert_false(can_open("."));
    assert_text_contains(error.text, "folder");
    assert_false(can_open("absent/log"));
    assert_text_contains(error.text, "absent/log");
}

TEST(null_device_takes_a_log)
{
    AUTO_WRITER struct writer writer = writer_open("/dev/null");

    assert_true(audit_log_checkpoint(writer.log, writer.key, &error));
    writer_seal(&writer);
}

TEST(pipe_carries_more_than_it_holds_to_a_reader_that_comes_late)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);

    pid_t child = fork();

    if (child == 0) {
        usleep(20000);
        scratch_write("log", slice_of(scratch_read("pipe")));
        _exit(0);
    }

    struct writer writer = writer_open("pipe");

    for (int i = 0; i < 5000; i++)
        audit_record_dns(writer.log, S("a.test"));
    writer_seal(&writer);
    writer_free(&writer);
    assert_int_equal(status_of(child), 0);
    assert_sealed_with("log", 5002);
}

TEST(pipe_without_its_reader_fails_the_flush)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);

    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    AUTO_WRITER struct writer writer = writer_open("pipe");

    fd_close(&reader);
    audit_record_dns(writer.log, S("a.test"));
    assert_false(audit_log_flush(writer.log, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(records_hold_what_they_were_given_and_no_query),
        SCRATCH_TEST(no_text_adds_a_line_or_breaks_the_json),
        SCRATCH_TEST(only_new_records_earn_a_checkpoint_and_none_follows_the_seal),
        SCRATCH_TEST(processes_share_one_chain_and_one_run_of_ids),
        SCRATCH_TEST(worker_that_dies_in_mid_write_leaves_no_torn_line),
        SCRATCH_TEST(workers_may_be_killed_at_any_moment),
        SCRATCH_TEST(write_that_does_not_fit_is_taken_back_and_made_later),
        SCRATCH_TEST(backlog_is_bounded_and_refusals_leave_room_for_results),
        SCRATCH_TEST(records_that_die_with_their_process_are_counted_before_the_seal),
        SCRATCH_TEST(busy_writer_follows_the_chain_through_every_rotation),
        SCRATCH_TEST(chain_that_a_writer_has_wound_back_is_never_signed),
        SCRATCH_TEST(rubbish_in_the_shared_memory_is_never_signed),
        SCRATCH_TEST(writer_that_keeps_the_lock_does_not_hold_the_signer_up_for_good),
        SCRATCH_TEST(existing_logs_are_moved_aside_even_while_they_are_written),
        SCRATCH_TEST(links_and_folders_are_refused),
        SCRATCH_TEST(null_device_takes_a_log),
        SCRATCH_TEST(pipe_carries_more_than_it_holds_to_a_reader_that_comes_late),
        SCRATCH_TEST(pipe_without_its_reader_fails_the_flush),
    };

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
