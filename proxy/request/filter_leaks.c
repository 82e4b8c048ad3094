#include "request/filter_leaks.h"

#include "base/print.h"
#include "content/form.h"
#include "creds/binding.h"
#include "creds/leak_search.h"
#include "request/denials_file.h"
#include "request/withhold.h"

/* Reporting. */

static void record(struct transaction *transaction, const char *event,
                   const struct search_term *hit, const char *where)
{
    struct audit_batch *audit_batch = &transaction->worker->audit_batch;

    audit_record_secret(audit_batch->log, &(struct audit_secret){
                                              .event = event,
                                              .request_id = &transaction->result.id,
                                              .credential = hit->credential,
                                              .detail = where,
                                          });
    audit_batch_write_soon(audit_batch);
}

/* Put the finding on record, and return the refusal's detail, for free(). */
static char *report_found(struct transaction *transaction, const struct search_term *hit,
                          const char *where)
{
    record(transaction, "detected", hit, where);
    return mem_format("the secret of %s in %s. Only its placeholder may be sent", hit->credential,
                      where);
}

static enum step_outcome refuse(struct transaction *transaction, const struct search_term *hit,
                                const char *where)
{
    AUTO_FREE char *detail = report_found(transaction, hit, where);

    return transaction_deny(transaction, FAILURE(REASON_SECRET_DETECTED, detail));
}

/* Every later prompt of a conversation holds the secret again, so the user is told only once. */
static void report_blanked(struct transaction *transaction, const struct search_term *hit,
                           const char *where)
{
    struct bound_secrets *secrets = transaction_secrets(transaction);

    record(transaction, "blanked", hit, where);
    if (secrets->of_tenant)
        secrets = secrets->of_tenant;
    if (secrets->has_warned)
        return;
    secrets->has_warned = true;

    AUTO_FREE char *text = mem_format(
        "a request to %s held the secret of %s, and was sent with stars in its place. The workload "
        "has read that secret somewhere: hide the file with --deny, and replace the secret",
        withhold_endpoint(transaction, &transaction->decision.endpoint).host.text, hit->credential);

    print_line(PRINT_NOTICE, "warning: %s", text);
    denials_file_post(transaction->worker->denials_file, slice_of(text));
}

/* What can be done with a body. */

enum coding {
    CODING_NONE,
    CODING_ZLIB, /* gzip or deflate */
    CODING_ZSTD,
    CODING_UNKNOWN,
};

/* An AWS upload names its chunks as a coding, and some clients their charset. Neither changes the
 * text. */
static enum coding coding_of(const struct http_head *request)
{
    bool is_plain = true;

    FOR_EACH (field, request->fields)
        if (slice_equal_nocase(field->name, S("content-encoding")))
            is_plain &= http_list_contains(S("aws-chunked,utf-8"), field->value);

    enum content_encoding named = content_encoding_of(&request->fields);

    if (is_plain || named == ENCODING_IDENTITY)
        return CODING_NONE;
    if (named != ENCODING_UNKNOWN)
        return CODING_ZLIB;
    return content_encoding_is_zstd(&request->fields) ? CODING_ZSTD : CODING_UNKNOWN;
}

static bool can_be_expanded(const struct http_head *request)
{
    enum coding coding = coding_of(request);

    return coding == CODING_ZLIB || coding == CODING_ZSTD;
}

/* Whether a credential of this host says `scrub: false`. */
static bool may_go_unread(const struct transaction *transaction)
{
    const struct service_set *listing = &transaction->decision.listing;

    for (size_t i = 0; i < listing->count; i++)
        FOR_EACH (credential, listing->items[i]->credentials)
            if (credential->unscrubbed)
                return true;
    return false;
}

/* If so, a coding that cannot be expanded is refused, and the rest is searched as it is judged. */
static bool is_read_whole(const struct transaction *transaction)
{
    return transaction->rules.needs_whole_body;
}

static bool has_envelopes(const struct http_head *request)
{
    const struct http_field *type = http_fields_find(&request->fields, S("content-type"));

    return type && (slice_starts_nocase(type->value, S("application/grpc")) ||
                    slice_starts_nocase(type->value, S("application/connect+")));
}

static enum leak_framing framing_of(const struct transaction *transaction)
{
    const struct http_head *request = transaction->request;

    if (request->upgrade.len)
        return LEAK_WEBSOCKET;
    if (can_be_expanded(request) && !is_read_whole(transaction))
        return LEAK_COMPRESSED;
    return has_envelopes(request) ? LEAK_ENVELOPES : LEAK_PLAIN;
}

/* A prompt is a POST of JSON or a text message, and refusing it would end the conversation for
 * good. Anything else may be a file, which stars would damage. Stars in place of a quote could also
 * change the JSON that a content rule has passed. */
static bool may_blank_plain(const struct transaction *transaction,
                            const struct bound_secrets *secrets)
{
    const struct http_head *request = transaction->request;

    if (secrets->has_json_syntax && transaction->rules.count)
        return false;
    return request->upgrade.len ||
           (slice_equal(request->method, S("POST")) && media_of(request) == MEDIA_JSON &&
            transaction->kind == KIND_HTTP);
}

static bool may_blank(const struct transaction *transaction, const struct bound_secrets *secrets)
{
    return coding_of(transaction->request) == CODING_NONE && may_blank_plain(transaction, secrets);
}

/* Before anything is sent. */

static enum step_outcome check_head(struct transaction *transaction,
                                    const struct bound_secrets *secrets)
{
    const struct http_head *request = transaction->request;
    const struct http_head tunnel = {.authority =
                                         hostname_slice(&transaction->decision.endpoint.host)};
    const char *where = NULL;
    const struct search_term *hit =
        bound_secrets_find_in_head(secrets, request ? request : &tunnel, &where);

    if (hit)
        return refuse(transaction, hit, where);
    if (request && request->body != HTTP_BODY_NONE && coding_of(request) == CODING_UNKNOWN &&
        !is_read_whole(transaction) && !may_go_unread(transaction))
        return transaction_deny(
            transaction,
            FAILURE(
                REASON_BAD_REQUEST,
                "its Content-Encoding cannot be searched for secrets. Have the client use gzip, "
                "zstd or none; or set 'scrub: false' on the host's credential; or, if it has none, "
                "list the host as tls://"));
    return STEP_DONE;
}

enum step_outcome leaks_judge(struct transaction *transaction)
{
    const struct bound_secrets *secrets = transaction_secrets(transaction);
    const struct http_head *request = transaction->request;

    if (search_terms_are_empty(&secrets->guarded))
        return STEP_DONE;

    /* A compressed prompt can get stars only if it is read whole, as a rule would read it. */
    if (request && !transaction->rules.count && request->body == HTTP_BODY_SIZED &&
        can_be_expanded(request) && may_blank_plain(transaction, secrets)) {
        transaction->rules.needs_whole_body = true;
        transaction->rules.body_limit = CONTENT_BODY_USUAL;
    }
    return check_head(transaction, secrets);
}

size_t leaks_window_size(const struct transaction *transaction)
{
    const struct http_head *request = transaction->request;
    bool expands_zstd = request->body != HTTP_BODY_NONE && coding_of(request) == CODING_ZSTD &&
                        framing_of(transaction) == LEAK_COMPRESSED;

    return expands_zstd && transaction_secrets(transaction)->binding_count ? CONTENT_WINDOW_MAX : 0;
}

enum step_outcome leaks_act_on_expanded(struct transaction *transaction,
                                        const struct search_term *hit)
{
    const struct bound_secrets *secrets = transaction_secrets(transaction);
    struct body_buffer *body = &transaction->body;
    struct http_head *request = transaction->request;

    if (!is_read_whole(transaction) || !may_blank_plain(transaction, secrets) ||
        transaction->decision.plan.signer)
        return refuse(transaction, hit, "its body");

    /* It goes on uncompressed, so that the filter can blank it. */
    buf_free(&body->bytes);
    body->bytes = body->content.inflated;
    body->content.inflated = (struct buf){0};
    body->received = request->length = buf_len(&body->bytes);
    request->body = HTTP_BODY_SIZED;
    http_fields_remove(&request->fields, S("content-encoding"));
    return STEP_DONE;
}

static bool may_have_fetched(const struct swap_plan *plan)
{
    for (size_t i = 0; i < plan->used_count; i++)
        if (plan->used[i]->is_renewed)
            return true;
    return false;
}

enum held_search leaks_plan_held(const struct transaction *transaction)
{
    const struct bound_secrets *secrets = transaction_secrets(transaction);

    if (search_terms_are_empty(&secrets->guarded))
        return HELD_UNSEARCHED;
    if (!may_blank(transaction, secrets))
        return HELD_SEARCHED;

    /* The filter blanks it, unless a signature is about to be made over the body. */
    return transaction->decision.plan.needs_body ? HELD_BLANKED : HELD_UNSEARCHED;
}

enum step_outcome leaks_act_on_held(struct transaction *transaction, const struct search_term *hit,
                                    enum held_search how)
{
    if (how != HELD_BLANKED)
        return refuse(transaction, hit, "its body");
    report_blanked(transaction, hit, "its body");
    return STEP_DONE;
}

enum step_outcome leaks_check_head(struct transaction *transaction)
{
    const struct bound_secrets *secrets = transaction_secrets(transaction);

    if (search_terms_are_empty(&secrets->guarded))
        return STEP_DONE;
    if (transaction->request->upgrade.len) /* a compressed message could not be searched */
        http_fields_remove(&transaction->request->fields, S("sec-websocket-extensions"));
    return may_have_fetched(&transaction->decision.plan) ? check_head(transaction, secrets)
                                                         : STEP_DONE;
}

/* The filter. */

struct leak_filter {
    struct response_filter filter;
    struct bound_secrets *secrets;
    struct leak_search search;
    bool has_begun;
    unsigned records;
    struct worker_context *worker;

    struct event pause; /* runs while something is held */
    bool is_quiet;      /* the client has sent nothing since that last fired, though it could */

    struct task cut;
    enum reason reason; /* why nothing more may pass; or REASON_NONE */
    char *detail;
};

static struct leak_filter *of_filter(struct response_filter *filter)
{
    return CONTAINER_OF(filter, struct leak_filter, filter);
}

/* This is a task because a held body is sent from within a step, which must return first. */
static void cut(struct task *task)
{
    struct leak_filter *leak_filter = CONTAINER_OF(task, struct leak_filter, cut);

    if (leak_filter->filter.client_side.other)
        pipeline_refuse(leak_filter->filter.transaction,
                        FAILURE(leak_filter->reason, leak_filter->detail));
}

/* Takes `detail`. */
static void stop(struct leak_filter *leak_filter, enum reason reason, char *detail)
{
    leak_filter->filter.is_behind = false;
    leak_filter->reason = reason;
    leak_filter->detail = detail;
    loop_defer(&leak_filter->worker->loop, &leak_filter->cut);
}

/* A client that has stopped may be waiting for an answer to what is held. It has not stopped if it
 * is only kept waiting, by a slow server or by the search. */
static void on_pause(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct leak_filter *leak_filter = argument;
    const struct leg *exchange = leak_filter->filter.client_side.other;

    if (!exchange || leak_filter->reason || !leak_search_is_holding(&leak_filter->search))
        return;

    bool is_kept_waiting = exchange->waits || leak_filter->filter.is_behind;

    if (leak_filter->is_quiet && !is_kept_waiting) {
        leg_send_data(&leak_filter->filter.server_side, leak_search_release(&leak_filter->search));
    } else {
        leak_filter->is_quiet = !is_kept_waiting;
        timer_start(&leak_filter->pause, LEAK_PAUSE_MS);
    }
}

/* An upload or a WebSocket can outlast a lease or a policy. */
static void follow_secrets(struct leak_filter *leak_filter)
{
    const struct transaction *transaction = leak_filter->filter.transaction;
    struct bound_secrets *secrets = transaction_secrets(transaction);

    if (secrets == leak_filter->secrets)
        return;
    bound_secrets_release(leak_filter->secrets);
    leak_filter->secrets = bound_secrets_retain(secrets);
    leak_filter->search.may_blank =
        may_blank(transaction, secrets) && !transaction->decision.plan.signer;
    leak_search_use(&leak_filter->search, &secrets->guarded);
}

/* Most bodies come in one piece, and then nothing need be held. */
static bool is_whole_and_clean(const struct leak_filter *leak_filter, struct slice data)
{
    const struct http_head *request = leak_filter->filter.transaction->request;

    return !leak_filter->has_begun && leak_filter->search.framing == LEAK_PLAIN &&
           request->body == HTTP_BODY_SIZED && request->length == data.len &&
           !search_terms_find(&leak_filter->secrets->guarded, data);
}

static void on_data(struct response_filter *filter, struct slice data)
{
    struct leak_filter *leak_filter = of_filter(filter);
    struct leak_search *search = &leak_filter->search;
    bool is_websocket = search->framing == LEAK_WEBSOCKET;
    const char *where = is_websocket ? "a WebSocket message" : "its body";

    if (leak_filter->reason)
        return;
    follow_secrets(leak_filter);
    leg_send_data(&filter->server_side, leak_search_settle(search, data));
    if (!filter->server_side.other) /* the server has left, and a cut could no longer be queued */
        return;

    enum leak_outcome outcome =
        is_whole_and_clean(leak_filter, data) ? LEAK_CLEAN : leak_search_feed(search, data, &data);

    filter->is_behind = search->is_behind;
    leak_filter->has_begun = true;
    leak_filter->is_quiet = false;
    if (outcome == LEAK_FOUND)
        stop(leak_filter, REASON_SECRET_DETECTED,
             report_found(filter->transaction, search->hit, where));
    else if (outcome == LEAK_UNREADABLE)
        stop(leak_filter, REASON_BAD_REQUEST,
             mem_format("it cannot be searched for secrets: %s",
                        is_websocket
                            ? "a WebSocket frame is compressed or out of order"
                            : "its compressed body is corrupt, expands too little or too much, or "
                              "needs a window of over " CONTENT_WINDOW_TEXT));
    else if (outcome == LEAK_BLANKED && leak_filter->records++ < SCRUB_RECORDS_MAX)
        report_blanked(filter->transaction, search->hit, where);
    if (leak_search_is_holding(search) && !evtimer_pending(&leak_filter->pause, NULL))
        timer_start(&leak_filter->pause, LEAK_PAUSE_MS);
    leg_send_data(&filter->server_side, data);
}

static void step(struct response_filter *filter)
{
    on_data(filter, S(""));
}

static void on_end(struct response_filter *filter, const struct http_fields *trailers)
{
    struct leak_filter *leak_filter = of_filter(filter);
    const char *where = NULL;

    if (leak_filter->reason)
        return;
    follow_secrets(leak_filter);

    const struct search_term *hit = bound_secrets_find_in_head(
        leak_filter->secrets, &(struct http_head){.fields = *trailers}, &where);

    if (hit) {
        stop(leak_filter, REASON_SECRET_DETECTED,
             report_found(filter->transaction, hit, "a trailer"));
        return;
    }
    leg_send_data(&filter->server_side, leak_search_release(&leak_filter->search));
    leg_send_end(&filter->server_side, trailers);
    inflater_free(
        STEAL(leak_filter->search.inflater)); /* its window's room is spare from here on */
}

/* A `cut` was queued before this task, and so has run. */
static void release(struct response_filter *filter)
{
    struct leak_filter *leak_filter = of_filter(filter);

    event_del(&leak_filter->pause);
    leak_search_free(&leak_filter->search);
    bound_secrets_release(leak_filter->secrets);
    free(leak_filter->detail);
    free(leak_filter);
}

struct leg *leak_filter_insert(struct transaction *transaction, struct leg *server)
{
    static const struct response_filter_ops ops = {
        .request_data = on_data,
        .request_end = on_end,
        .step = step,
        .release = release,
    };
    const struct http_head *request = transaction->request;

    if ((request->body == HTTP_BODY_NONE && !request->upgrade.len) ||
        search_terms_are_empty(&transaction_secrets(transaction)->guarded))
        return server;

    struct leak_filter *leak_filter = NEW(struct leak_filter);

    leak_filter->search.framing = framing_of(transaction);
    leak_filter->search.is_zstd = coding_of(request) == CODING_ZSTD;
    leak_filter->search.is_stepwise = true;
    leak_filter->worker = transaction->worker;
    leak_filter->cut.run = cut;
    evtimer_assign(&leak_filter->pause, transaction->worker->loop.events, on_pause, leak_filter);
    server = response_filter_insert(&leak_filter->filter, &ops, transaction, server);
    if (leak_filter->search.framing != LEAK_PLAIN)
        response_filter_pace(&leak_filter->filter, server);
    return server;
}
