#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fdpass.h"
#include "base/file.h"

struct pair {
    int ends[2];
};

static void pair_close(struct pair *pair)
{
    fd_close(&pair->ends[0]);
    fd_close(&pair->ends[1]);
}

#define PAIR(name)                        \
    CLEANUP(pair_close) struct pair name; \
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, (name).ends), 0)

static int lowest_free(void)
{
    AUTO_CLOSE int fd = open("/dev/null", O_RDONLY);

    return fd;
}

TEST(descriptors_arrive_in_order_and_close_on_exec)
{
    PAIR(channel);
    PAIR(sent);
    char text[8] = {0};
    int fds[3];

    assert_int_equal(fdpass_sendmsg(channel.ends[0], 0, S("ab"), S("c"), sent.ends, 2), 3);
    assert_int_equal(fdpass_recvmsg(channel.ends[1], 0, text, sizeof(text), fds, 3), 3);
    assert_string_equal(text, "abc");
    assert_int_equal(fds[2], -1);
    assert_int_equal(fcntl(fds[0], F_GETFD), FD_CLOEXEC);
    assert_int_equal(write(fds[0], "x", 1), 1);
    assert_int_equal(recv(sent.ends[1], text, 1, MSG_DONTWAIT), 1);
    close(fds[0]);
    close(fds[1]);
}

TEST(message_with_too_much_fails_and_leaves_nothing_open)
{
    PAIR(channel);
    AUTO_BUF struct buf message = {0};
    int before = lowest_free(), fd;

    assert_int_equal(fdpass_sendmsg(channel.ends[0], 0, S("a"), S(""), channel.ends, 2), 1);
    assert_true(fdpass_send(channel.ends[0], 'a', S("long"), channel.ends[0]));
    for (int i = 0; i < 2; i++) {
        assert_false(fdpass_receive(channel.ends[1], 0, 4, &message, &fd));
        assert_int_equal(errno, EPROTO);
        assert_int_equal(fd, -1);
        assert_int_equal(lowest_free(), before);
    }
    assert_true(fdpass_send(channel.ends[0], 'a', S("bcd"), -1));
    assert_true(fdpass_receive(channel.ends[1], 0, 4, &message, &fd));
    assert_slice_equal(buf_slice(&message), "abcd");
    assert_int_equal(fd, -1);
}

TEST(full_table_is_told_from_a_bad_message)
{
    PAIR(channel);
    struct rlimit files;
    int before = lowest_free(), fds[2];

    assert_int_equal(fdpass_sendmsg(channel.ends[0], 0, S("a"), S(""), channel.ends, 2), 1);
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)before + 1, files.rlim_max});

    ssize_t len = fdpass_recvmsg(channel.ends[1], 0, &(char){0}, 1, fds, 2);
    int cause = errno;

    setrlimit(RLIMIT_NOFILE, &files);
    assert_int_equal(len, -1);
    assert_int_equal(cause, EMFILE);
    assert_int_equal(lowest_free(), before);
}

TEST(too_many_in_flight_is_a_shortage_of_files)
{
    PAIR(channel);
    struct rlimit files;
    bool was_root = geteuid() == 0 && seteuid(1) == 0; /* who is exempt */

    assert_int_equal(fdpass_sendmsg(channel.ends[0], 0, S("a"), S(""), channel.ends, 2), 1);
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, files.rlim_max});

    bool is_sent = fdpass_send(channel.ends[0], 'a', S(""), channel.ends[0]);
    int cause = errno;

    setrlimit(RLIMIT_NOFILE, &files);
    assert_true(!was_root || seteuid(0) == 0);
    assert_false(is_sent);
    assert_int_equal(cause, EMFILE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptors_arrive_in_order_and_close_on_exec),
        cmocka_unit_test(message_with_too_much_fails_and_leaves_nothing_open),
        cmocka_unit_test(full_table_is_told_from_a_bad_message),
        cmocka_unit_test(too_many_in_flight_is_a_shortage_of_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
