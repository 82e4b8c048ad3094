/* Which TCP ports have a listener that a connection to loopback would reach, as /proc shows it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In the network namespace of that process. False also if that cannot be read. */
bool bound_ports_has_loopback(pid_t process, uint16_t port);
