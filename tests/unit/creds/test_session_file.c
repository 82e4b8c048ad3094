#include <sys/inotify.h>

#include "creds/session_file.h"
#include "tests/unit/unit.h"

#include "tests/unit/scratch.h"

/* Returns the watch on the folder of that user's file. */
static unsigned read_for(const char *user, int inotify)
{
    AUTO_FREE char *path = mem_format("%s/key", user);
    AUTO_READING struct source_reading reading = {0};
    const struct secret_source source = {SOURCE_FILE, .name = (char[]){"./{session:user}/key"}};
    struct session_values session = {0};
    struct error error;
    unsigned watch = 0;

    assert_int_equal(mkdir(user, 0700), 0);
    scratch_write(path, slice_of(user));
    assert_true(session_values_add(&session, S("user"), slice_of(user), &error));
    assert_true(session_file_read(&source, &session, inotify, &watch, &reading, &error));
    assert_slice_equal(buf_slice(&reading.text.buf), user);
    return watch;
}

TEST(reads_without_a_watch_when_there_is_none_to_be_had)
{
    AUTO_CLOSE int inotify = inotify_init1(IN_CLOEXEC);

    for (int used = 0; used < SESSION_WATCHES_MAX - 1; used++)
        assert_int_equal(inotify_rm_watch(inotify, inotify_add_watch(inotify, ".", IN_MOVE)), 0);
    assert_int_equal(read_for("ada", inotify), SESSION_WATCHES_MAX);
    assert_int_equal(read_for("bob", inotify), 0);
    assert_int_equal(read_for("eve", -1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(reads_without_a_watch_when_there_is_none_to_be_had),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
