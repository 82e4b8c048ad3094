/* The worker parses what the workload and the servers send, so it is taken to be the part that will
 * be broken into. It gives up what it was forked with in stages: descriptors, variables,
 * capabilities, files, and last the system calls that the other stages need. */
#include "config.h"

#include "worker/lockdown.h"

#include <errno.h>
#include <fcntl.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "ca/roots.h"
#include "confine/landlock.h"
#include "confine/privilege.h"
#include "confine/seccomp_filter.h"
#include "confine/waiver.h"
#include "net/resolver.h"
#include "net/socket_mark.h"
#include "netns/pod.h"

bool lockdown_check(bool best_effort, struct buf *waivers, struct error *error)
{
    if (landlock_abi())
        return true;
    error_set(error, "Landlock is not available to keep the worker from your files. %s",
              landlock_advice(0));
    return waiver_ask(waivers, best_effort, "landlock", error);
}

/* A terminal is open for reading too, and would give the worker whatever is typed. After su it is
 * another user's, and opens only as /dev/tty. If not even so, the worker's messages are lost. */
static int reopen_terminal(void)
{
    const int flags = O_WRONLY | O_NOCTTY | O_CLOEXEC;
    int fd = open("/proc/self/fd/2", flags);

    if (fd < 0 && tcgetsid(STDERR_FILENO) == getsid(0))
        fd = open("/dev/tty", flags);
    return fd < 0 ? open("/dev/null", flags) : fd;
}

static bool narrow_standard_files(struct error *error)
{
    bool is_terminal = isatty(STDERR_FILENO);
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int screen = is_terminal ? reopen_terminal() : -1;

    return (null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
            (!is_terminal || dup2(screen, STDERR_FILENO) >= 0)) ||
           error_errno(error, "cannot give up the worker's standard input and output");
}

static void close_the_rest(const struct worker_shared *shared, int socket)
{
    struct descriptors kept = {0};

    VEC_PUSH(kept, socket);
    VEC_PUSH(kept, shared->hosts);
    VEC_PUSH(kept, shared->resolv_conf);
    audit_log_list_descriptors(shared->log, &kept);
    fd_close_others(&kept);
    free(kept.items);
}

/* The user's environment holds secrets that no policy names. */
static void forget_variables(void)
{
    static const struct slice read_by_libraries[] = {
        S_INIT("SSL_CERT_FILE="),
        S_INIT("SSL_CERT_DIR="),
        S_INIT("RES_OPTIONS="),
    };
    size_t count = 0;

    for (char **variable = environ; *variable; variable++) {
        bool is_needed = false;

        for (size_t i = 0; i < COUNT_OF(read_by_libraries); i++)
            is_needed |= slice_starts(slice_of(*variable), read_by_libraries[i]);
        if (is_needed)
            environ[count++] = *variable;
        else
            explicit_bzero(*variable, strlen(*variable));
    }
    environ[count] = NULL;
}

static bool drop_capabilities(bool marks_sockets, struct error *error)
{
    if (marks_sockets)
        socket_mark_require();
    if (!(marks_sockets ? pod_keep_only_marking : privilege_drop_capabilities)(error))
        return false;
    return privilege_is_at_most(marks_sockets ? 1 : 0) ||
           error_set(error, "the worker has kept a privilege that it gave up");
}

static void list_readable(struct strings *readable)
{
    roots_list_places(readable);
    strings_add(readable, "/etc/nsswitch.conf"); /* whether hosts or DNS comes first */
    strings_add(readable, "/dev/urandom");       /* older c-ares takes its ids from there */
#ifdef __SANITIZE_ADDRESS__
    strings_add(readable, "/proc/self");
    strings_add(readable, "/proc/self/exe");
    strings_add(readable, "/usr/lib");
#endif
}

static bool give_up_files(struct error *error)
{
    CLEANUP(strings_free) struct strings readable = {0};

    if (!landlock_abi()) /* which has been waived */
        return true;
    list_readable(&readable);
    if (!landlock_isolate(&readable, error))
        return false;

    AUTO_CLOSE int top = open("/", O_RDONLY | O_CLOEXEC);

    return (top < 0 && errno == EACCES) ||
           error_set(error, "the worker's Landlock rules do not hold");
}

bool lockdown_begin(const struct worker_shared *shared, int socket, struct error *error)
{
    tzset(); /* or the C library would look for its file later */
    if (!narrow_standard_files(error))
        return false;
    close_the_rest(shared, socket);
    forget_variables();
    resolver_use_files(shared->hosts, shared->resolv_conf);
    return drop_capabilities(shared->marks_sockets, error);
}

bool lockdown_finish(struct error *error)
{
    return give_up_files(error) && seccomp_worker_apply(error) &&
           (seccomp_worker_holds() ||
            error_set(error, "the worker's system call filter does not hold"));
}
