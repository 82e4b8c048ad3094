/* A server's side of SOCKS5 (RFC 1928), with a user name and password (RFC 1929). Pure.
 *
 * Each reader takes one message from the start of `*in`, and leaves `*in` alone unless that is
 * whole. No message is longer than 513 bytes. */
#pragma once

#include "base/buf.h"
#include "base/endpoint.h"

enum socks5_reading {
    SOCKS5_INCOMPLETE,
    SOCKS5_WHOLE,
    SOCKS5_MALFORMED,
};

enum socks5_method {
    SOCKS5_NO_LOGIN = 0,
    SOCKS5_PASSWORD = 2,
    SOCKS5_NO_METHOD = 0xff,
};

enum socks5_reply {
    SOCKS5_SUCCEEDED = 0,
    SOCKS5_FAILED = 1,
    SOCKS5_NOT_ALLOWED = 2,
    SOCKS5_BAD_COMMAND = 7,
    SOCKS5_BAD_ADDRESS_TYPE = 8,
};

/* Neither HTTP nor TLS starts so. */
static inline bool socks5_starts(struct slice start)
{
    return slice_starts(start, S("\x05"));
}

/* `methods` has a byte for each that the client offers. */
MUST_USE enum socks5_reading socks5_read_greeting(struct slice *in, struct slice *methods);
MUST_USE enum socks5_reading socks5_read_login(struct slice *in, struct slice *user,
                                               struct slice *password);

/* Any command but CONNECT counts as malformed. `refusal` then has the reply to send. */
MUST_USE enum socks5_reading socks5_read_request(struct slice *in, struct endpoint *target,
                                                 enum socks5_reply *refusal);

void socks5_write_method(struct buf *out, enum socks5_method method);
void socks5_write_login_result(struct buf *out, bool is_admitted);
void socks5_write_reply(struct buf *out, enum socks5_reply reply);
