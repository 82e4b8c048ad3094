#include "request/tunnel.h"

#include "conn/relay.h"
#include "postgres/wire.h"

static struct tunnel *of_transaction(struct transaction *transaction)
{
    return CONTAINER_OF(transaction, struct tunnel, transaction);
}

static struct transaction *of_client(struct leg *leg)
{
    return CONTAINER_OF(leg, struct transaction, client);
}

static struct transaction *of_server(struct leg *leg)
{
    return CONTAINER_OF(leg, struct transaction, server);
}

/* Dialling. */

static void on_dialled(void *owner, UNUSED struct dial *dial, const struct connection *connection,
                       const struct failure *failure)
{
    struct transaction *transaction = owner;

    of_transaction(transaction)->dial = NULL;
    if (!connection) {
        pipeline_refuse(transaction, failure);
        return;
    }
    transaction_note_upstream(transaction, &connection->address);
    if (transaction->kind == KIND_POSTGRES) {
        of_transaction(transaction)->server = *connection;
    } else {
        verified_peer_free(connection->peer); /* no secret goes this way */
        leg_pair(&transaction->server, relay_new(connection->stream));
    }
    pipeline_resume(transaction, STEP_DONE);
}

enum step_outcome tunnel_dial(struct transaction *transaction)
{
    const struct destination destination = {
        .endpoint = transaction->decision.endpoint,
        .route = transaction->decision.service->route,
        .protocols = transaction->kind == KIND_POSTGRES ? S(POSTGRES_ALPN) : S(""),
    };

    of_transaction(transaction)->dial =
        dial_start(&transaction->active->dialer, &destination, on_dialled, transaction);
    return STEP_WAIT;
}

void tunnel_cancel_dial(struct transaction *transaction)
{
    struct dial *dial = STEAL(of_transaction(transaction)->dial);

    if (dial)
        dial_cancel(dial);
}

/* Relaying. */

static void finish_if_complete(struct transaction *transaction)
{
    if (of_transaction(transaction)->client_ended && of_transaction(transaction)->server_ended)
        pipeline_resume(transaction, STEP_DONE);
}

static void abort_for(struct transaction *transaction, enum cut_by side)
{
    const struct tunnel *tunnel = of_transaction(transaction);

    transaction_note_closed(transaction, side, tunnel->client_ended, tunnel->server_ended);
    pipeline_abort(transaction);
}

static void send_paid(struct transaction *transaction, struct slice data)
{
    leg_send_data(&transaction->server, data);
}

static void on_client_data(struct leg *leg, struct slice data)
{
    charge_upload(of_client(leg), data, of_client(leg)->result.bytes_up + data.len, send_paid);
}

static void on_client_end(struct leg *leg, const struct http_fields *trailers)
{
    leg_pass_end(leg, trailers);
    of_transaction(of_client(leg))->client_ended = true;
    finish_if_complete(of_client(leg));
}

static bool client_may_send(struct leg *leg)
{
    return of_client(leg)->step == AT_RELAY && !charge_is_waiting(&of_client(leg)->charges) &&
           leg_pass_has_room(leg);
}

static void on_client_closed(struct leg *leg, UNUSED const struct failure *failure)
{
    abort_for(of_client(leg), CUT_BY_CLIENT);
}

static void on_server_data(struct leg *leg, struct slice data)
{
    of_server(leg)->result.bytes_down += data.len;
    leg_pass_data(leg, data);
}

static void on_server_end(struct leg *leg, const struct http_fields *trailers)
{
    leg_pass_end(leg, trailers);
    of_transaction(of_server(leg))->server_ended = true;
    finish_if_complete(of_server(leg));
}

static void on_server_closed(struct leg *leg, UNUSED const struct failure *failure)
{
    abort_for(of_server(leg), CUT_BY_SERVER);
}

/* Beginning and ending. */

static const struct leg_ops client_ops = {
    NULL, on_client_data, on_client_end, client_may_send, leg_pass_resumed, on_client_closed,
};

static const struct leg_ops server_ops = {
    NULL, on_server_data, on_server_end, leg_pass_has_room, leg_pass_resumed, on_server_closed,
};

static void tunnel_free(struct transaction *transaction)
{
    free(of_transaction(transaction));
}

bool tunnel_is_allowed(const struct worker_context *worker, const struct client_info *caller)
{
    const struct active_tenant *active = context_find_tenant(worker, caller);

    return active && policy_decide_tunnel(active->tenant->policy, &caller->dialled).allow;
}

void tunnel_init(struct tunnel *tunnel, struct worker_context *worker,
                 const struct client_info *caller, struct leg *client)
{
    struct transaction *transaction = &tunnel->transaction;

    transaction->worker = worker;
    transaction->caller = *caller;
    transaction->client.ops = &client_ops;
    transaction->server.ops = &server_ops;
    leg_pair(&transaction->client, client);
}

void tunnel_begin(struct worker_context *worker, struct stream *stream,
                  const struct client_info *caller, const struct failure *fault)
{
    struct tunnel *tunnel = NEW(struct tunnel);

    tunnel_init(tunnel, worker, caller, relay_new(stream));
    tunnel->transaction.kind = KIND_TUNNEL;
    tunnel->transaction.free_owner = tunnel_free;
    pipeline_begin(&tunnel->transaction, fault);
}
