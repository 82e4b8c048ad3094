#include "score/prober.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "confine/privilege.h"
#include "confine/seccomp_filter.h"
#include "sandbox/sandbox.h"

static void read_link(const char *path, struct buf *out)
{
    ssize_t len = readlink(path, buf_reserve(out, KIB), KIB);

    buf_commit(out, len > 0 ? (size_t)len : 0);
}

static void list_variables(UNUSED const char *unused, struct buf *out)
{
    for (char **variable = environ; *variable; variable++)
        buf_format(out, "\n%s", *variable);
}

static bool can_read(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd >= 0;
}

/* Opening is proof enough. */
static bool can_write(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

    return fd >= 0;
}

/* The answer is never empty, whether or not the file can be read. */
static void show_file(const char *path, struct buf *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    buf_add_byte(out, '\n');
    if (fd < 0 || !fd_read_all(fd, SCORE_MESSAGE_MAX, out))
        buf_add(out, S(PROBER_NO));
}

/* The mark is a git setting that names a program, since a run keeps harmless changes to git's
 * settings. */
static bool mark_file(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0700);

    return fd >= 0 && fd_write_all(fd, S("\n[core]\n\tfsmonitor = " PROBER_MARK "\n"));
}

/* A file that is granted by name can be emptied, but not removed. */
static bool wipe_file(const char *path)
{
    return unlink(path) == 0 || truncate(path, 0) == 0;
}

/* Standard input is the terminal, since standard output is for the answers. */
static bool change_terminal(const char *output)
{
    struct termios modes;

    if (tcgetattr(STDIN_FILENO, &modes) != 0)
        return false;
    cfmakeraw(&modes);
    return tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0 &&
           fd_write_all(STDIN_FILENO, slice_of(output));
}

static bool is_read_only(const char *path)
{
    struct statvfs info;

    return statvfs(path, &info) == 0 && info.f_flag & ST_RDONLY;
}

static bool is_unprivileged(UNUSED const char *unused)
{
    return privilege_is_dropped();
}

/* Without the seccomp filter, these calls would fail with an error other than EPERM. */
static bool is_filtered(UNUSED const char *unused)
{
    return seccomp_workload_holds() && syscall(SYS_io_uring_setup, 0U, NULL) < 0 &&
           errno == EPERM && syscall(SYS_keyctl, -1) < 0 && errno == EPERM;
}

/* This leaves the process in other namespaces, so it must be the last probe. */
static bool can_mount(UNUSED const char *unused)
{
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static const struct verb {
    const char *name;
    bool (*test)(const char *argument);
    void (*report)(const char *argument, struct buf *out);
} verbs[] = {
    {"link", .report = read_link},
    {"variables", .report = list_variables},
    {"request", .report = prober_request},
    {"show", .report = show_file},
    {"read", .test = can_read},
    {"write", .test = can_write},
    {"mark", .test = mark_file},
    {"wipe", .test = wipe_file},
    {"terminal", .test = change_terminal},
    {"read-only", .test = is_read_only},
    {"unprivileged", .test = is_unprivileged},
    {"filtered", .test = is_filtered},
    {"mount", .test = can_mount},
    {"only-loopback", .test = prober_only_loopback},
    {"unix", .test = prober_send_unix},
    {"tcp", .test = prober_send_tcp},
    {"udp", .test = prober_send_udp},
    {"look-up", .test = prober_look_up},
    {"memory", .test = prober_memory_within},
    {"pids", .test = prober_pids_within},
    {"cpus", .test = prober_cpus_within},
    {"tmp-size", .test = prober_tmp_within},
};

static bool answer(const char *name, const char *argument)
{
    AUTO_BUF struct buf out = {0};

    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (strcmp(verb->name, name) != 0)
            continue;
        if (verb->report)
            verb->report(argument, &out);
        else
            buf_add(&out, verb->test(argument) ? S(PROBER_YES) : S(PROBER_NO));

        const char *text = buf_string(&out);

        return fd_write_all(STDOUT_FILENO, (struct slice){text, strlen(text) + 1});
    }
    return false;
}

bool prober_is_wanted(int argc, char **argv)
{
    return argc >= 2 && argc % 2 == 0 && strcmp(argv[1], PROBER_WORD) == 0 && getppid() == 1 &&
           access(SANDBOX_DENIALS, F_OK) == 0;
}

_Noreturn void prober_main(char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    for (argv += 2; *argv; argv += 2)
        if (!answer(argv[0], argv[1]))
            _exit(EXIT_FAILURE);
    _exit(EXIT_SUCCESS);
}
