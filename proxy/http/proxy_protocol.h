/* The header in which a balancer says whose connection it is passing on: HAProxy's PROXY protocol,
 * in version 1 or 2. Pure. */
#pragma once

#include "base/address.h"

enum proxy_protocol_reading {
    PROXY_PROTOCOL_INCOMPLETE,
    PROXY_PROTOCOL_WHOLE,
    PROXY_PROTOCOL_MALFORMED,
};

/* Take a whole header from the start of `*in`, and otherwise change nothing. `source` stays as it
 * is if the header names no client, as for the balancer's own health check. */
MUST_USE enum proxy_protocol_reading proxy_protocol_read(struct slice *in, struct address *source);
