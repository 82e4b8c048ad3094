/* Each step of set-up has reported success. This asks the kernel whether they had their effect. */
#include "sandbox/self_test.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/address.h"
#include "base/bounds.h"
#include "base/file.h"
#include "confine/privilege.h"
#include "confine/seccomp_filter.h"

/* For documentation (RFC 5737), so nobody's. */
static const struct address elsewhere = {AF_INET, {192, 0, 2, 1}};

/* Some kernels give every namespace idle tunnel devices. Those stay down. */
bool self_test_only_loopback_is_up(void)
{
    struct ifaddrs *list;
    bool alone = true;

    if (getifaddrs(&list) != 0)
        return false;
    for (const struct ifaddrs *each = list; each; each = each->ifa_next)
        if (each->ifa_flags & IFF_UP && !(each->ifa_flags & IFF_LOOPBACK))
            alone = false;
    freeifaddrs(list);
    return alone;
}

static bool tcp_reaches(int listener, uint16_t port)
{
    AUTO_CLOSE int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    union socket_address target;
    socklen_t len = address_to_socket(&elsewhere, port, &target);

    if ((connect(client, &target.any, len) != 0 && errno != EINPROGRESS) ||
        poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, SANDBOX_PROBE_MS) != 1)
        return false;

    AUTO_CLOSE int accepted = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    return accepted >= 0;
}

static bool udp_is_refused(void)
{
    AUTO_CLOSE int client = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    union socket_address target;
    socklen_t len = address_to_socket(&elsewhere, 443, &target);

    return sendto(client, "", 0, 0, &target.any, len) < 0 && errno == EPERM;
}

static bool is_hidden(const struct view_entry *mask)
{
    struct stat info;

    return access(mask->path, W_OK) != 0 &&
           (access(mask->path, R_OK) != 0 ||
            (mask->source && stat(mask->path, &info) == 0 && info.st_size == 0));
}

static bool is_read_only(const char *path)
{
    struct statvfs info;

    return statvfs(path, &info) == 0 && info.f_flag & ST_RDONLY;
}

static bool fails(struct error *error, const char *subject, const char *fault)
{
    return error_set(error, "the sandbox does not hold, so the command was not started: %s %s",
                     subject, fault);
}

bool self_test_network(const struct listeners *listeners, struct error *error)
{
    int listener = listeners->fds[LISTENER_TCP4];

    /* First, so that the probes are known to have nowhere to go. */
    if (!self_test_only_loopback_is_up())
        return fails(error, "an interface other than lo", "is up");
    if (!udp_is_refused() || !tcp_reaches(listener, 443))
        return fails(error, "the nftables rules", "have no effect; use a real Linux kernel");
    return true;
}

bool self_test_sandbox(const struct plan *plan, struct error *error)
{
    if (!privilege_is_dropped())
        return fails(error, "init", "still has privileges");
    if (!seccomp_workload_holds())
        return fails(error, "the system call filter", "has no effect");
    FOR_EACH (file, plan->files)
        if (!path_is_within(file->path, SANDBOX_HOME_FILES) && access(file->path, F_OK) == 0 &&
            !is_read_only(file->path))
            return fails(error, file->path, "is not read-only");
    FOR_EACH (entry, plan->view) {
        const char *path = entry->path;

        if (entry->kind == VIEW_READ && !is_read_only(path))
            return fails(error, path, "is not read-only");
        if (entry->kind == VIEW_MASK && !is_hidden(entry))
            return fails(error, path, "is not hidden");
    }
    return true;
}
