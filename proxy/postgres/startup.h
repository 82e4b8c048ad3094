/* What a PostgreSQL client asks for: reading its startup message, and writing that afresh. Pure. */
#pragma once

#include "postgres/wire.h"

/* Zeroed, it is empty. */
struct postgres_request {
    char *user, *database, *password; /* NULL in a request to cancel */
    struct buf settings;              /* the other parameters, as they are to be sent */
    struct buf extensions;            /* the names of the protocol options that it asked for */
    uint32_t extension_count;
    const char *objection; /* static text, if it asks for something that is never allowed */

    bool cancels;
    bool is_own_key; /* `key` is that of a connection of the same client */
    char key[POSTGRES_KEY_SIZE];
};

/* `parameters` is what follows the version. False if they are malformed or ambiguous. */
MUST_USE bool postgres_startup_read(struct postgres_request *request, struct slice parameters);

/* Tell the client that only version 3.0 is spoken, with none of its options. */
void postgres_startup_decline_extensions(struct buf *out, const struct postgres_request *request);

void postgres_startup_write(struct buf *out, const struct postgres_request *request);

void postgres_request_free(struct postgres_request *request);
