/* The messages of a login in version 3.0 of PostgreSQL's protocol. Pure.
 *
 * A message is a byte for its type, a length of four bytes that counts itself, and a body. Those
 * that open a connection have no type, and their bodies start with a code. */
#pragma once

#include "base/buf.h"

#define POSTGRES_ALPN "\x0apostgresql"

enum postgres_type {
    POSTGRES_UNTYPED = 0,
    POSTGRES_AUTHENTICATION = 'R',
    POSTGRES_BACKEND_KEY = 'K',
    POSTGRES_ERROR = 'E',
    POSTGRES_NEGOTIATE_VERSION = 'v',
    POSTGRES_NOTICE = 'N',
    POSTGRES_PARAMETER_STATUS = 'S',
    POSTGRES_PASSWORD = 'p', /* SASL's messages too */
    POSTGRES_READY = 'Z',
};

enum postgres_code {
    POSTGRES_VERSION_3_0 = 3 << 16,
    POSTGRES_CANCEL_REQUEST = 1234 << 16 | 5678,
    POSTGRES_SSL_REQUEST = 1234 << 16 | 5679,
    POSTGRES_GSSENC_REQUEST = 1234 << 16 | 5680,
};

/* What the body of POSTGRES_AUTHENTICATION starts with. */
enum postgres_authentication {
    POSTGRES_AUTH_OK = 0,
    POSTGRES_AUTH_CLEARTEXT = 3,
    POSTGRES_AUTH_SASL = 10,
    POSTGRES_AUTH_SASL_CONTINUE = 11,
    POSTGRES_AUTH_SASL_FINAL = 12,
};

enum {
    POSTGRES_KEY_SIZE = 8, /* a process id and a secret, with which a query is cancelled */
};

struct postgres_message {
    char type;
    struct slice body;
};

enum postgres_reading {
    POSTGRES_INCOMPLETE,
    POSTGRES_WHOLE,
    POSTGRES_MALFORMED, /* its length is impossible, or over POSTGRES_MESSAGE_MAX */
};

/* These take nothing from `in` unless the message is whole. */
MUST_USE enum postgres_reading postgres_read(struct slice *in, struct postgres_message *message);
MUST_USE enum postgres_reading postgres_read_untyped(struct slice *in, struct slice *body);

MUST_USE bool postgres_take_number(struct slice *rest, uint32_t *number);
MUST_USE bool postgres_take_string(struct slice *rest, struct slice *text);

/* A field of an error's body, such as 'C' for its SQLSTATE or 'M' for its words; or empty. */
struct slice postgres_error_field(struct slice body, char field);

void postgres_add_number(struct buf *out, uint32_t number);
void postgres_add_string(struct buf *out, struct slice text);

void postgres_write(struct buf *out, enum postgres_type type, struct slice body);

/* A message whose body is `number`, and then `rest`. */
void postgres_write_numbered(struct buf *out, enum postgres_type type, uint32_t number,
                             struct slice rest);

/* A fatal error. Neither text may hold a NUL. */
void postgres_write_error(struct buf *out, struct slice sqlstate, struct slice words);
