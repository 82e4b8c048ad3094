/* The answer to MONITOR_CALL_RESOLVE: what getaddrinfo() gives any program on this machine. */
#pragma once

#include "base/slice.h"

/* In a child, since it may block and may load NSS modules. The child ends if the asker gives up. */
void host_resolver_answer(int asker, struct slice name);
