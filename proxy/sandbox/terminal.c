#include "sandbox/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool open_pair(int *master, int *slave)
{
    *master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (*master < 0 || unlockpt(*master) != 0)
        return false;
    *slave = ioctl(*master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return *slave >= 0 && ioctl(*slave, TIOCSCTTY, 0) == 0;
}

bool terminal_make_private(const bool is_terminal[STANDARD_FD_COUNT], int *master, int *slave,
                           struct error *error)
{
    *master = *slave = -1;
    if (setsid() < 0)
        return error_errno(error, "cannot start a session in the sandbox");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (is_terminal[fd] && ((*slave < 0 && !open_pair(master, slave)) || dup2(*slave, fd) < 0))
            return error_errno(error, "cannot make a terminal in the sandbox");
    return true;
}
