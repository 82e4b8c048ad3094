#include "request/exchange.h"

#include "http/error_response.h"
#include "request/filter_leaks.h"
#include "request/filter_mcp_tools.h"
#include "request/filter_redact.h"
#include "request/filter_scrub.h"
#include "request/inspect_messages.h"
#include "request/transaction.h"

struct exchange {
    struct transaction transaction;
    struct pool_waiter waiter;
    struct upstream *granted; /* passed from the step that connects to the one that injects */
    unsigned attempts;        /* how often the head has been sent */
    bool owes_end;            /* of a held body */
    bool response_ended;
    uint64_t response_length; /* of its body; 0 if that is not announced */
    struct task send_more;    /* of the held body */
    struct pace pace; /* for that, and for reading a form; it has no client until it is used */
};

static struct exchange *of_transaction(struct transaction *transaction)
{
    return CONTAINER_OF(transaction, struct exchange, transaction);
}

static struct transaction *of_client(struct leg *leg)
{
    return CONTAINER_OF(leg, struct transaction, client);
}

static struct transaction *of_server(struct leg *leg)
{
    return CONTAINER_OF(leg, struct transaction, server);
}

static bool is_sending_held_body(const struct transaction *transaction)
{
    return body_buffer_unsent(&transaction->body).len > 0 ||
           CONTAINER_OF(transaction, const struct exchange, transaction)->owes_end;
}

static bool is_request_sent(const struct transaction *transaction)
{
    return transaction->body.ended && !is_sending_held_body(transaction);
}

bool exchange_has_more_to_send(const struct transaction *transaction)
{
    return !is_request_sent(transaction) ||
           (transaction->request->upgrade.len && transaction->result.status == 0);
}

/* A server that has accepted the request may answer first and read on. One that has not is done. */
static void finish_if_complete(struct transaction *transaction)
{
    if (transaction->step == AT_RELAY && of_transaction(transaction)->response_ended &&
        (is_request_sent(transaction) || transaction->result.status >= 300))
        pipeline_resume(transaction, STEP_DONE);
}

/* Pacing. */

static void on_server_resumed(struct leg *leg);

static void on_turn(struct pace *pace)
{
    on_server_resumed(&CONTAINER_OF(pace, struct exchange, pace)->transaction.server);
}

static bool may_step(struct transaction *transaction)
{
    struct pace *pace = &of_transaction(transaction)->pace;

    return !pace->client || pace_may_step(pace);
}

static void count_step(struct transaction *transaction, uint64_t began_us)
{
    struct pace *pace = &of_transaction(transaction)->pace;

    if (!pace->client)
        *pace = (struct pace){.client = usage_retain(transaction_usage(transaction)),
                              .resume = on_turn};
    pace_count(pace, began_us);
}

/* Connecting. */

static void on_granted(struct pool_waiter *waiter, struct upstream *upstream)
{
    struct exchange *exchange = CONTAINER_OF(waiter, struct exchange, waiter);

    exchange->granted = upstream;
    transaction_note_upstream(&exchange->transaction, &upstream->address);
    pipeline_resume(&exchange->transaction, STEP_DONE);
}

static void on_connect_failed(struct pool_waiter *waiter, const struct failure *failure)
{
    pipeline_refuse(&CONTAINER_OF(waiter, struct exchange, waiter)->transaction, failure);
}

enum step_outcome exchange_connect(struct transaction *transaction)
{
    pool_request(&transaction->active->pool, &transaction->decision.endpoint,
                 transaction->decision.service->route, transaction->request->upgrade.len > 0,
                 &of_transaction(transaction)->waiter);
    return STEP_WAIT;
}

void exchange_cancel_connect(struct transaction *transaction)
{
    pool_cancel(&of_transaction(transaction)->waiter);
}

/* Injecting. */

/* The server is given the name that was judged, not the client's spelling of it. A port that the
 * client spelt out stays, since a signature may cover it. */
static void name_server(struct http_head *head, const struct endpoint *endpoint,
                        struct buf *authority)
{
    struct slice default_port = endpoint->scheme == SCHEME_HTTPS ? S(":443") : S(":80");

    endpoint_add_authority(authority, endpoint);
    if (slice_ends(head->authority, default_port))
        buf_add(authority, default_port);
    head->authority = buf_slice(authority);
    head->scheme = slice_of(scheme_name(endpoint->scheme));
}

/* False if the server has no room for all of it yet. A held body loses its trailers. */
static bool send_held_body(struct transaction *transaction)
{
    struct exchange *exchange = of_transaction(transaction);

    if (!body_buffer_send(transaction) ||
        (exchange->owes_end && !leg_may_send(&transaction->server)))
        return false;
    if (exchange->owes_end) {
        exchange->owes_end = false;
        leg_send_end(&transaction->server, NO_TRAILERS);
    }
    return true;
}

static void send_more(struct task *task)
{
    struct transaction *transaction = &CONTAINER_OF(task, struct exchange, send_more)->transaction;

    /* A quick server has room again within the same turn, and could take all of it in that. */
    if (transaction->step != AT_RELAY || !is_sending_held_body(transaction) ||
        !may_step(transaction))
        return;

    uint64_t began_us = clock_us();
    bool is_all_sent = send_held_body(transaction);

    count_step(transaction, began_us);
    if (is_all_sent) {
        leg_resume(&transaction->client);
        finish_if_complete(transaction);
    }
}

enum step_outcome exchange_inject(struct transaction *transaction)
{
    struct exchange *exchange = of_transaction(transaction);
    struct upstream *upstream = STEAL(exchange->granted);

    if (leaks_check_head(transaction) == STEP_REFUSE)
        return STEP_REFUSE;
    scrub_filter_prepare(transaction);

    AUTO_BUF struct buf authority = {0};
    struct http_head head = *transaction->request;
    bool has_mcp_filter = transaction->content.may_list_tools;
    bool has_redact_filter = redact_filter_is_needed(transaction);
    AUTO_FREE struct http_field *fields =
        has_mcp_filter || has_redact_filter ? response_filter_ask_for_identity(&head) : NULL;
    struct swapped_head swapped;

    name_server(&head, &transaction->decision.endpoint, &authority);
    if (!swap_apply(&transaction->decision.plan, upstream->peer, &head,
                    buf_slice(&transaction->search.hash), &swapped))
        return transaction_deny(
            transaction, FAILURE(REASON_UPSTREAM_TLS, "it is not the credential's own server"));

    struct leg *server = leak_filter_insert(transaction, upstream->open(upstream));

    server = scrub_filter_insert(transaction, &swapped.search_terms, server);
    if (has_mcp_filter)
        server = mcp_filter_insert(transaction, server);
    if (has_redact_filter)
        server = redact_filter_insert(transaction, server);
    if (head.upgrade.len && transaction->rules.count)
        server = inspect_messages_insert(transaction, server);
    leg_pair(&transaction->server, server);
    leg_send_head(&transaction->server, &swapped.head);
    swap_release(&swapped);
    exchange->attempts++;
    exchange->owes_end = transaction->body.ended && head.body != HTTP_BODY_NONE;
    send_held_body(transaction);
    return STEP_DONE;
}

/* From the client. It is read only while a step waits for its body, and while relaying. */

static bool is_long_form(const struct transaction *transaction, struct slice next)
{
    return transaction->body_methods.form.state != FORM_SCAN_OFF &&
           transaction->body.received + next.len > FORM_UNPACED_MAX;
}

static bool may_read_form(struct transaction *transaction)
{
    return !is_long_form(transaction, S("")) || may_step(transaction);
}

static bool read_methods(struct transaction *transaction, struct slice data)
{
    if (!is_long_form(transaction, data))
        return body_methods_add(transaction, data);

    uint64_t began_us = clock_us();
    bool goes_on = body_methods_add(transaction, data);

    count_step(transaction, began_us);
    return goes_on;
}

static bool client_may_send(struct leg *leg)
{
    struct transaction *transaction = of_client(leg);

    if (transaction->step == AT_RELAY)
        return !is_sending_held_body(transaction) && !charge_is_waiting(&transaction->charges) &&
               leg_may_send(&transaction->server) && may_read_form(transaction);
    if (transaction->step == AT_BUFFER)
        return body_buffer_has_room(transaction) && may_read_form(transaction);
    return transaction->step == AT_DISCARD;
}

static void send_paid(struct transaction *transaction, struct slice data)
{
    body_buffer_keep(transaction, data);
    leg_send_data(&transaction->server, data);
}

static void on_request_data(struct leg *leg, struct slice data)
{
    struct transaction *transaction = of_client(leg);

    if (!read_methods(transaction, data))
        return;
    if (transaction->step != AT_RELAY) {
        body_buffer_add(transaction, data);
        return;
    }
    charge_upload(transaction, data, transaction->body.received + data.len, send_paid);
}

/* A server may treat trailers as headers, so they pass only if they would have passed as such. No
 * content rule has seen them, so under one they never do. */
static bool trailers_pass(const struct transaction *transaction, const struct http_fields *trailers)
{
    const struct tenant *tenant = transaction->active->tenant;
    struct http_head head = *transaction->request;
    struct decision decision;

    if (transaction->rules.count)
        return false;
    head.fields = *trailers;
    decide_request(tenant->policy, tenant->keyring, &transaction->caller.session, transaction->pass,
                   &transaction->decision.endpoint, &head, &decision);
    return decision.allow && !decision.question;
}

static void on_request_end(struct leg *leg, const struct http_fields *trailers)
{
    struct transaction *transaction = of_client(leg);

    if (!body_methods_end(transaction))
        return;
    if (transaction->step != AT_RELAY) {
        body_buffer_end(transaction);
        return;
    }
    if (trailers->count && trailers_pass(transaction, trailers))
        body_buffer_drop(transaction); /* they are not kept, so it cannot be sent again */
    else
        trailers = NO_TRAILERS;
    body_buffer_keep_end(transaction);
    leg_send_end(&transaction->server, trailers);
    finish_if_complete(transaction);
}

/* An HTTP/1.1 client that has the announced length does not wait for an HTTP/2 server's end. */
static void abort_for(struct transaction *transaction, enum cut_by side)
{
    const struct exchange *exchange = of_transaction(transaction);
    const struct audit_result *result = &transaction->result;
    bool has_all = result->bytes_down && result->bytes_down == exchange->response_length;

    transaction_note_closed(transaction, side, result->status == 101 && transaction->body.ended,
                            exchange->response_ended || has_all);
    pipeline_abort(transaction);
}

/* A client that has sent all and been answered is done, though its server may still be reading. */
static void on_client_closed(struct leg *leg, UNUSED const struct failure *failure)
{
    struct transaction *transaction = of_client(leg);

    if (transaction->step == AT_RELAY && transaction->body.ended &&
        of_transaction(transaction)->response_ended)
        body_buffer_start_deadline(transaction);
    else
        abort_for(transaction, CUT_BY_CLIENT);
}

/* From the server. */

static void distrust_secrets(const struct transaction *transaction)
{
    const struct swap_plan *plan = &transaction->decision.plan;

    for (size_t i = 0; i < plan->used_count; i++)
        secret_caches_distrust(transaction_caches(transaction, plan->used[i]), plan->used[i]);
}

static void on_response_head(struct leg *leg, const struct http_head *head)
{
    struct transaction *transaction = of_server(leg);
    struct http_head response = *head;

    body_buffer_drop(transaction);
    error_response_strip_marks(&response.fields);
    if (head->status == 401)
        distrust_secrets(transaction);
    if (head->status == 101) { /* from here on, each side's bytes are an endless body */
        transaction_note_response(transaction, head->status);
        transaction->body.ended = false;
    } else if (!http_is_interim(head)) {
        transaction_note_response(transaction, head->status);
        of_transaction(transaction)->response_ended = head->body == HTTP_BODY_NONE;
        of_transaction(transaction)->response_length =
            head->body == HTTP_BODY_SIZED ? head->length : 0;
    }
    leg_send_head(&transaction->client, &response);
    finish_if_complete(transaction);
}

static void on_response_data(struct leg *leg, struct slice data)
{
    of_server(leg)->result.bytes_down += data.len;
    leg_send_data(&of_server(leg)->client, data);
}

static void on_response_end(struct leg *leg, const struct http_fields *trailers)
{
    struct transaction *transaction = of_server(leg);
    struct http_fields kept = *trailers;

    error_response_strip_marks(&kept);
    of_transaction(transaction)->response_ended = true;
    leg_send_end(&transaction->client, &kept);
    finish_if_complete(transaction);
}

/* An HTTP/2 stream says this while it is writing, so more is sent only from a task. */
static void on_server_resumed(struct leg *leg)
{
    struct transaction *transaction = of_server(leg);

    if (transaction->step == AT_RELAY && is_sending_held_body(transaction))
        loop_defer(&transaction->worker->loop, &of_transaction(transaction)->send_more);
    else
        leg_resume(&transaction->client);
}

static bool may_retry(struct transaction *transaction, enum retry when)
{
    return !transaction->body.is_dropped && !charge_is_waiting(&transaction->charges) &&
           of_transaction(transaction)->attempts < HTTP_ATTEMPTS_MAX &&
           (when == RETRY_ALWAYS ||
            (when == RETRY_IF_IDEMPOTENT && http_is_idempotent(transaction->request->method)));
}

static void retry(struct transaction *transaction)
{
    body_buffer_rewind(transaction);
    pipeline_retry(transaction);
}

static void on_server_closed(struct leg *leg, const struct failure *failure)
{
    struct transaction *transaction = of_server(leg);

    if (!failure || of_transaction(transaction)->response_ended ||
        transaction->result.status == 101 || transaction->worker->loop.stopping)
        abort_for(transaction, CUT_BY_SERVER);
    else if (may_retry(transaction, failure->retry))
        retry(transaction);
    else
        pipeline_refuse(transaction, failure);
}

/* Beginning and ending. */

static const struct leg_ops client_ops = {
    NULL, on_request_data, on_request_end, client_may_send, leg_pass_resumed, on_client_closed,
};

static const struct leg_ops server_ops = {
    on_response_head,  on_response_data,  on_response_end,
    leg_pass_has_room, on_server_resumed, on_server_closed,
};

static void exchange_free(struct transaction *transaction)
{
    loop_cancel(&transaction->worker->loop, &of_transaction(transaction)->send_more);
    pace_close(&of_transaction(transaction)->pace);
    free(transaction->request);
    free(of_transaction(transaction));
}

void exchange_begin(struct worker_context *worker, struct leg *client,
                    const struct client_info *caller, const struct http_head *head,
                    const struct failure *fault)
{
    struct exchange *exchange = NEW(struct exchange);
    struct transaction *transaction = &exchange->transaction;

    exchange->waiter = (struct pool_waiter){.granted = on_granted, .failed = on_connect_failed};
    exchange->send_more.run = send_more;
    transaction->kind = KIND_HTTP;
    transaction->worker = worker;
    transaction->caller = *caller;
    transaction->request = http_head_copy(head);
    transaction->client.ops = &client_ops;
    transaction->server.ops = &server_ops;
    transaction->free_owner = exchange_free;
    transaction->body.ended = head->body == HTTP_BODY_NONE;
    body_methods_open(transaction);
    leg_pair(client, &transaction->client);
    pipeline_begin(transaction, fault);
}

void exchange_fail(struct leg *client, const struct failure *fault)
{
    pipeline_refuse(of_client(client->other), fault);
}
