/* Logging in to a PostgreSQL server, over a connection that has been verified. The password is used
 * only for SCRAM, and so is never sent. */
#pragma once

#include "base/failure.h"
#include "creds/secret.h"
#include "fairness/usage.h"
#include "net/stream.h"
#include "postgres/startup.h"

struct postgres_outcome {
    struct failure failure; /* its reason is REASON_NONE if the login succeeded */
    struct slice sqlstate;  /* the server's, if it refused; or empty */

    struct stream *stream; /* on success, for the callback to take */
    struct slice greeting; /* the server's messages, from AuthenticationOk to ReadyForQuery */
    struct slice key;      /* with which its queries are cancelled; or empty */
};

struct postgres_login_order {
    struct stream *stream; /* taken */
    const struct postgres_request *request;
    struct secret_text password; /* taken */
    struct usage *usage;         /* whose share of the threads the hashing takes */

    /* Called once, from the loop. The login is freed on return. */
    void (*done)(void *owner, const struct postgres_outcome *outcome);
    void *owner;
};

MUST_USE struct postgres_login *postgres_login_start(const struct postgres_login_order *order);

/* Give up a login whose `done` has not been called yet. It will then not be called. */
void postgres_login_cancel(struct postgres_login *login);
