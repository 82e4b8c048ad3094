#include "mint/http_call.h"

#include "config.h"

#include "base/date.h"
#include "conn/pool.h"

struct attempt {
    const struct http_call *call;
    struct http_call_reply *reply;
    struct error *error;

    struct loop loop;
    struct pool_waiter waiter;
    struct leg leg;
    struct event deadline;
    bool is_answered;
};

static struct attempt *of_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct attempt, leg);
}

static void finish(struct attempt *attempt)
{
    attempt->loop.stopping = true;
    pool_cancel(&attempt->waiter);
    leg_part(&attempt->leg, NULL);
}

static void fail(struct attempt *attempt, const struct failure *failure)
{
    if (!attempt->loop.stopping)
        error_set(attempt->error, "%s%s%s", reason_info(failure->reason)->name,
                  failure->detail ? ": " : "", failure->detail ? failure->detail : "");
    finish(attempt);
}

static void on_end(struct leg *leg, UNUSED const struct http_fields *trailers)
{
    of_leg(leg)->is_answered = true;
    finish(of_leg(leg));
}

static void on_head(struct leg *leg, const struct http_head *head)
{
    const struct http_field *date = http_fields_find(&head->fields, S("date"));
    struct http_call_reply *reply = of_leg(leg)->reply;

    if (http_is_interim(head))
        return;
    reply->status = head->status;
    if (!date || !date_parse_http(date->value, &reply->date))
        reply->date = time(NULL);
    if (head->body == HTTP_BODY_NONE)
        on_end(leg, NO_TRAILERS);
}

static void on_data(struct leg *leg, struct slice data)
{
    struct attempt *attempt = of_leg(leg);

    if (buf_len(&attempt->reply->body.buf) + data.len > CALL_REPLY_MAX)
        fail(attempt,
             FAILURE(REASON_UPSTREAM_PROTOCOL, "its answer is too large: over " CALL_REPLY_TEXT));
    else
        secret_text_add(&attempt->reply->body, data);
}

static bool has_room(UNUSED struct leg *leg)
{
    return true;
}

static void on_resumed(UNUSED struct leg *leg)
{
}

static void on_closed(struct leg *leg, const struct failure *failure)
{
    fail(of_leg(leg), failure ? failure : FAILURE(REASON_UPSTREAM_PROTOCOL, NULL));
}

static void on_granted(struct pool_waiter *waiter, struct upstream *upstream)
{
    struct attempt *attempt = CONTAINER_OF(waiter, struct attempt, waiter);
    const struct http_call *call = attempt->call;
    AUTO_BUF struct buf authority = {0};
    struct http_field fields[] = {
        {S("Content-Type"), slice_of(call->content_type), false},
        {S("Accept"), slice_of(call->accept ? call->accept : "application/json"), false},
        {S("Accept-Encoding"), S("identity"), false},
        {S("User-Agent"), slice_of(call->user_agent ? call->user_agent : "keymoat/" VERSION),
         false},
        {S("Authorization"), slice_of(call->authorization), true},
    };
    VEC(struct http_field) sent = {0};

    for (size_t i = !call->body; i < COUNT_OF(fields) - !call->authorization; i++)
        VEC_PUSH(sent, fields[i]);
    FOR_EACH (field, call->more_fields)
        VEC_PUSH(sent, *field);
    endpoint_add_authority(&authority, &call->url->endpoint);
    leg_pair(&attempt->leg, upstream->open(upstream));
    leg_send_head(&attempt->leg, &(struct http_head){
                                     .method = call->body ? S("POST") : S("GET"),
                                     .authority = buf_slice(&authority),
                                     .target = slice_of(call->url->target),
                                     .fields = {sent.items, sent.count},
                                     .body = call->body ? HTTP_BODY_SIZED : HTTP_BODY_NONE,
                                     .length = slice_of(call->body).len,
                                 });
    free(sent.items);
    if (call->body) {
        leg_send_data(&attempt->leg, slice_of(call->body));
        leg_send_end(&attempt->leg, NO_TRAILERS);
    }
}

static void on_no_upstream(struct pool_waiter *waiter, const struct failure *failure)
{
    fail(CONTAINER_OF(waiter, struct attempt, waiter), failure);
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    fail(argument, FAILURE(REASON_UPSTREAM_TIMEOUT, NULL));
}

static void run(struct attempt *attempt)
{
    const struct http_call *call = attempt->call;
    struct loop *loop = &attempt->loop;
    struct dialer dialer = {
        .loop = loop,
        .resolver = resolver_new(loop, &call->tenant->policy->dns),
        .tls = call->tenant->tls_client,
        .parents = &call->tenant->parent_proxies.parents,
    };
    struct pool pool;

    if (call->searches_domains)
        resolver_use_search_list(dialer.resolver);
    pool_open(&pool, &dialer);
    evtimer_assign(&attempt->deadline, loop->events, on_deadline, attempt);
    timer_start(&attempt->deadline, call->timeout_ms);
    pool_request(&pool, &call->url->endpoint, call->route, true, &attempt->waiter);
    if (!loop_run(loop))
        fail(attempt, FAILURE(REASON_UPSTREAM_CONNECT, "the event loop failed"));

    event_del(&attempt->deadline);
    stream_fail_all(loop);
    loop_run_tasks(loop);
    pool_close(&pool);
    resolver_free(dialer.resolver);
    own_addresses_free(&dialer.own);
}

bool http_call(const struct http_call *call, struct http_call_reply *reply, struct error *error)
{
    static const struct leg_ops ops = {on_head, on_data, on_end, has_room, on_resumed, on_closed};
    struct attempt attempt = {
        .call = call,
        .reply = reply,
        .error = error,
        .waiter = {.granted = on_granted, .failed = on_no_upstream},
        .leg.ops = &ops,
    };

    if (!loop_open(&attempt.loop, error))
        return false;
    run(&attempt);
    loop_close(&attempt.loop);
    return attempt.is_answered;
}
