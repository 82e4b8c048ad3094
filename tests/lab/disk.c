/* A preloaded library under which a sync, any write at an offset, or one process's write of audit
 * records, does not return until a test lets it. The orders are in the file that $LAB_DISK names
 * (see disk.py). */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile struct {
    int32_t holds_syncs;
    int32_t held_writer; /* a process id */
    int32_t ending;      /* of a write that was held: an errno, or -1 for the process's death */
    int32_t has_held;
    int32_t holds_pwrites;
} * orders;

__attribute__((constructor)) static void map_orders(void)
{
    const char *path = getenv("LAB_DISK");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapping = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        abort();
    orders = mapping;
    close(fd);
    unsetenv("LD_PRELOAD");
}

static void hold(void)
{
    orders->has_held = 1;
    poll(NULL, 0, 10);
}

int fdatasync(int fildes)
{
    while (orders->holds_syncs)
        hold();
    return (int)syscall(SYS_fdatasync, fildes);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, int64_t offset)
{
    while (orders && orders->holds_pwrites)
        hold();
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t write(int fd, const void *buf, size_t n)
{
    static const char record[] = "{\"seq\":";

    if (orders && orders->held_writer == getpid() && n >= strlen(record) &&
        memcmp(buf, record, strlen(record)) == 0) {
        while (orders->held_writer)
            hold();
        if (orders->ending < 0)
            raise(SIGKILL);
        if (orders->ending) {
            errno = orders->ending;
            return -1;
        }
    }
    return syscall(SYS_write, fd, buf, n);
}
