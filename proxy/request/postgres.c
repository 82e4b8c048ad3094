#include "request/postgres.h"

#include <errno.h>

#include "base/ascii.h"
#include "conn/relay.h"
#include "conn/stream_leg.h"
#include "creds/postgres_password.h"
#include "request/postgres_login.h"
#include "request/tunnel.h"

enum {
    SQLSTATE_LEN = 5
};

struct postgres {
    struct tunnel tunnel;
    struct postgres_request request;
    struct stream_leg waiting;       /* the client's connection, until a relay takes that over */
    struct postgres_login *login;    /* NULL unless one is under way */
    struct stream *cancelling;       /* the server's connection, while it has a request to cancel */
    char sqlstate[SQLSTATE_LEN + 1]; /* with which the server refused the login; or empty */
    bool has_key;
    char key[POSTGRES_KEY_SIZE];
};

static struct postgres *of_transaction(struct transaction *transaction)
{
    return CONTAINER_OF(transaction, struct postgres, tunnel.transaction);
}

/* The client, while it waits. Unlike a relay it is closed gently, so that it can read an error. */

static void on_waiting_data(struct leg *leg, struct slice data)
{
    stream_write(stream_leg_stream(leg), data);
}

static void on_waiting_closed(struct leg *leg, UNUSED const struct failure *failure)
{
    stream_close(stream_leg_stream(leg));
}

static const struct leg_ops waiting_ops = {
    NULL, on_waiting_data, NULL, stream_leg_has_room, stream_leg_resumed, on_waiting_closed,
};

/* A client need not stay to see its query cancelled. */
static void on_waiting_stream(void *owner)
{
    struct postgres *postgres = owner;
    struct stream *stream = postgres->waiting.stream;

    if (postgres->request.cancels ? stream->error != ECANCELED : !stream->ended)
        return;
    stream_close(stream);
    leg_part(&postgres->waiting.leg, NULL);
}

/* The classes are "invalid authorization specification" and "connection exception". */
void postgres_send_refusal(struct transaction *transaction, enum reason reason,
                           struct slice explanation)
{
    const struct postgres *postgres = of_transaction(transaction);
    const char *own = reason_is_denial(reason) ? "28000" : "08001";
    AUTO_BUF struct buf error = {0};

    if (transaction->step == AT_RELAY || postgres->request.cancels)
        return;
    postgres_write_error(&error, slice_of(*postgres->sqlstate ? postgres->sqlstate : own),
                         explanation);
    leg_send_data(&transaction->client, buf_slice(&error));
}

/* Logging in. */

/* Drivers go by the code, to try again while a server is starting or full. */
static void note_sqlstate(struct postgres *postgres, struct slice sqlstate)
{
    struct transaction *transaction = &postgres->tunnel.transaction;
    const struct binding *binding = transaction->decision.plan.used[0];

    for (size_t i = 0; i < sqlstate.len; i++)
        if (!ascii_is_alnum(sqlstate.ptr[i]))
            return;
    if (sqlstate.len == SQLSTATE_LEN)
        memcpy(postgres->sqlstate, sqlstate.ptr, SQLSTATE_LEN);
    if (slice_equal(sqlstate, S("28P01"))) /* the password is wrong */
        secret_caches_distrust(transaction_caches(transaction, binding), binding);
}

static void on_logged_in(void *owner, const struct postgres_outcome *outcome)
{
    struct postgres *postgres = owner;
    struct transaction *transaction = &postgres->tunnel.transaction;

    postgres->login = NULL;
    if (!outcome->stream && transaction->worker->loop.stopping) {
        transaction->result.cut = CUT_BY_SHUTDOWN;
        pipeline_abort(transaction);
        return;
    }
    if (!outcome->stream) {
        note_sqlstate(postgres, outcome->sqlstate);
        pipeline_refuse(transaction, &outcome->failure);
        return;
    }
    postgres->has_key = outcome->key.len == POSTGRES_KEY_SIZE;
    if (postgres->has_key)
        memcpy(postgres->key, outcome->key.ptr, POSTGRES_KEY_SIZE);
    leg_send_data(&transaction->client, outcome->greeting);
    relay_take_over(postgres->waiting.stream, &postgres->waiting.leg, false);
    leg_pair(&transaction->server, relay_new(outcome->stream));
    pipeline_resume(transaction, STEP_DONE);
}

static enum step_outcome start_login(struct postgres *postgres, const struct connection *server)
{
    struct transaction *transaction = &postgres->tunnel.transaction;
    struct postgres_login_order order = {.stream = server->stream,
                                         .request = &postgres->request,
                                         .usage = transaction_usage(transaction),
                                         .done = on_logged_in,
                                         .owner = postgres};

    if (!postgres_password_take(&transaction->decision.plan, server->peer, &order.password)) {
        stream_close(server->stream);
        return transaction_deny(transaction, FAILURE(REASON_SECRET_UNAVAILABLE, NULL));
    }
    postgres->login = postgres_login_start(&order);
    return STEP_WAIT;
}

/* Cancelling a query. Nothing is relayed: the server acts and hangs up, and then so does keymoat.
 */

static void on_cancelling(void *owner)
{
    struct postgres *postgres = owner;

    if (postgres->cancelling->ended)
        pipeline_abort(&postgres->tunnel.transaction);
    else if (postgres->cancelling->timed_out)
        pipeline_refuse(&postgres->tunnel.transaction,
                        FAILURE(REASON_UPSTREAM_TIMEOUT, "it did not act on a request to cancel"));
}

static enum step_outcome send_cancel(struct postgres *postgres, struct stream *stream)
{
    postgres->cancelling = stream;
    stream_adopt(stream, on_cancelling, postgres);
    stream_set_deadline(stream, POSTGRES_LOGIN_MS);
    postgres_write_numbered(stream_output(stream), POSTGRES_UNTYPED, POSTGRES_CANCEL_REQUEST,
                            (struct slice){postgres->request.key, POSTGRES_KEY_SIZE});
    return STEP_WAIT;
}

static bool is_same_client(const struct client_info *a, const struct client_info *b)
{
    struct client_key key_a, key_b;

    client_key_of(a, &key_a);
    client_key_of(b, &key_b);
    return strcmp(key_a.text, key_b.text) == 0 &&
           slice_equal(session_values_all(&a->session), session_values_all(&b->session));
}

static bool is_own_key(const struct worker_context *worker, const struct client_info *caller,
                       const char key[POSTGRES_KEY_SIZE])
{
    struct transaction *each;

    LIST_FOREACH (each, &worker->transactions, link)
        if (each->kind == KIND_POSTGRES && of_transaction(each)->has_key &&
            is_same_client(&each->caller, caller) &&
            endpoint_equal(&each->caller.dialled, &caller->dialled) &&
            memcmp(of_transaction(each)->key, key, POSTGRES_KEY_SIZE) == 0)
            return true;
    return false;
}

/* The step. */

enum step_outcome postgres_log_in(struct transaction *transaction)
{
    struct postgres *postgres = of_transaction(transaction);
    const struct connection *server = &postgres->tunnel.server;
    enum step_outcome outcome = postgres->request.cancels ? send_cancel(postgres, server->stream)
                                                          : start_login(postgres, server);

    verified_peer_free(server->peer);
    return outcome;
}

void postgres_cancel_login(struct transaction *transaction)
{
    struct postgres *postgres = of_transaction(transaction);

    if (postgres->login)
        postgres_login_cancel(STEAL(postgres->login));
    if (postgres->cancelling)
        stream_close(STEAL(postgres->cancelling));
}

/* Beginning and ending. */

static void postgres_free(struct transaction *transaction)
{
    postgres_request_free(&of_transaction(transaction)->request);
    free(of_transaction(transaction));
}

void postgres_begin(struct worker_context *worker, struct stream *stream,
                    const struct client_info *caller, struct postgres_request *request,
                    const struct failure *fault)
{
    struct postgres *postgres = NEW(struct postgres);
    struct transaction *transaction = &postgres->tunnel.transaction;

    postgres->request = *request;
    postgres->request.is_own_key = request->cancels && is_own_key(worker, caller, request->key);
    *request = (struct postgres_request){0};
    postgres->waiting = (struct stream_leg){.leg.ops = &waiting_ops, .stream = stream};
    stream_adopt(stream, on_waiting_stream, postgres);

    tunnel_init(&postgres->tunnel, worker, caller, &postgres->waiting.leg);
    transaction->kind = KIND_POSTGRES;
    transaction->postgres = &postgres->request;
    transaction->free_owner = postgres_free;
    pipeline_begin(transaction, fault);
}
