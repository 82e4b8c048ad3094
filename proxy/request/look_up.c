#include "request/look_up.h"

#include "creds/binding.h"
#include "request/exchange.h"
#include "request/inspect_body.h"
#include "request/transaction.h"

/* One lookup that is under way. Its leg's ops only change state, and queue `proceed`. */
struct lookup_call {
    struct transaction *transaction;
    struct forge_lookup *lookup;
    struct lookup_request request;
    enum {
        CALL_NEW,
        CALL_SENT_HEAD,
        CALL_SENT_BODY,
        CALL_SENT_ALL,
    } progress;
    struct leg leg;
    struct task proceed;
    struct event deadline;

    unsigned status;
    struct buf reply;
    bool is_whole;
};

/* The cache. All of it is dropped at once, when it is old or full. */

static struct forge_lookups *recent_answers(const struct transaction *transaction)
{
    struct lookup_cache *cache = &transaction->active->lookup_cache;
    uint64_t now_us = clock_us();

    if (cache->answered.count >= LOOKUP_CACHE_MAX ||
        now_us - cache->since_us > LOOKUP_FRESH_MS * UINT64_C(1000)) {
        lookups_free(&cache->answered);
        cache->since_us = now_us;
    }
    return &cache->answered;
}

/* An answer may have been got with a session's own secret, so it serves only sessions that have the
 * same values. For free(). */
static char *cached_subject(const struct transaction *transaction,
                            const struct forge_lookup *lookup)
{
    return mem_format("%.*s\n%s", SLICE_ARG(session_values_all(&transaction->caller.session)),
                      lookup->subject);
}

static bool recall(const struct transaction *transaction, struct forge_lookup *lookup)
{
    AUTO_FREE char *subject = cached_subject(transaction, lookup);
    const struct forge_lookup *known =
        lookups_find(recent_answers(transaction), lookup->forge, lookup->kind, slice_of(subject));

    if (known)
        lookup->answer = mem_strdup(known->answer);
    return known != NULL;
}

static void remember(const struct transaction *transaction, const struct forge_lookup *lookup)
{
    struct forge_lookups *answered = recent_answers(transaction);

    VEC_PUSH(*answered,
             (struct forge_lookup){lookup->kind, lookup->forge, cached_subject(transaction, lookup),
                                   mem_strdup(lookup->answer)});
}

/* The reply. */

static struct lookup_call *of_leg(struct leg *leg)
{
    return CONTAINER_OF(leg, struct lookup_call, leg);
}

static void on_resumed(struct leg *leg)
{
    loop_defer(&of_leg(leg)->transaction->worker->loop, &of_leg(leg)->proceed);
}

static void on_closed(struct leg *leg, UNUSED const struct failure *failure)
{
    on_resumed(leg);
}

static void give_up(struct lookup_call *call)
{
    leg_part(&call->leg, NULL);
    on_resumed(&call->leg);
}

static void on_head(struct leg *leg, const struct http_head *head)
{
    of_leg(leg)->status = head->status;
}

static void on_data(struct leg *leg, struct slice data)
{
    struct lookup_call *call = of_leg(leg);

    if (buf_len(&call->reply) + data.len > LOOKUP_REPLY_MAX)
        give_up(call);
    else
        buf_add(&call->reply, data);
}

static void on_end(struct leg *leg, UNUSED const struct http_fields *trailers)
{
    of_leg(leg)->is_whole = true;
}

static bool has_room(UNUSED struct leg *leg)
{
    return true;
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    give_up(argument);
}

static const struct leg_ops call_ops = {on_head, on_data, on_end, has_room, on_resumed, on_closed};

/* The request. */

/* The placeholder of the service that serves GitHub's API; or NULL. */
static const char *api_placeholder(const struct keyring *keyring, const struct forge_rule *forge)
{
    FOR_EACH (binding, keyring->bindings)
        FOR_EACH (rule, binding->service->content)
            if (binding->placeholder && rule->kind == CONTENT_FORGE &&
                rule->forge.type == FORGE_GITHUB_API && strcmp(rule->forge.host, forge->host) == 0)
                return binding->placeholder;
    return NULL;
}

/* It has the credentials of the request that waits for it, unless that goes to another host. */
static void send_head(struct lookup_call *call)
{
    const struct transaction *waiting = call->transaction;
    const struct lookup_request *request = &call->request;
    const struct keyring *keyring = waiting->active->tenant->keyring;
    struct client_info caller = waiting->caller;
    AUTO_BUF struct buf bearer = {0};
    struct http_head head = {
        .method = request->content_type ? S("POST") : S("GET"),
        .authority = slice_of(request->host),
        .target = buf_slice(&request->target),
        .body = request->content_type ? HTTP_BODY_SIZED : HTTP_BODY_NONE,
        .length = buf_len(&request->body),
    };

    caller.is_bound = false;
    if (!endpoint_parse(SCHEME_HTTPS, head.authority, &caller.dialled))
        return;
    VEC_PUSH(head.fields, (struct http_field){S("User-Agent"), S("keymoat"), false});
    VEC_PUSH(head.fields, (struct http_field){S("Accept-Encoding"), S("identity"), false});
    if (request->content_type)
        VEC_PUSH(head.fields,
                 (struct http_field){S("Content-Type"), slice_of(request->content_type), false});
    if (call->lookup->kind == LOOKUP_DEFAULT_BRANCH)
        VEC_PUSH(head.fields, (struct http_field){S("Git-Protocol"), S("version=2"), false});
    if (hostname_equal(&caller.dialled.host, &waiting->decision.endpoint.host)) {
        FOR_EACH (field, waiting->request->fields)
            if (http_list_contains(S("authorization,private-token,job-token"), field->name))
                VEC_PUSH(head.fields, *field);
    } else if (api_placeholder(keyring, call->lookup->forge)) {
        buf_format(&bearer, "Bearer %s", api_placeholder(keyring, call->lookup->forge));
        VEC_PUSH(head.fields, (struct http_field){S("Authorization"), buf_slice(&bearer), false});
    }
    exchange_begin(waiting->worker, &call->leg, &caller, &head, NULL);
    free(head.fields.items);
}

static void send_what_fits(struct lookup_call *call)
{
    if (call->progress == CALL_NEW) {
        call->progress = call->request.content_type ? CALL_SENT_HEAD : CALL_SENT_ALL;
        send_head(call);
    }
    if (call->progress == CALL_SENT_HEAD && leg_may_send(&call->leg)) {
        call->progress = CALL_SENT_BODY;
        leg_send_data(&call->leg, buf_slice(&call->request.body));
    }
    if (call->progress == CALL_SENT_BODY && leg_may_send(&call->leg)) {
        call->progress = CALL_SENT_ALL;
        leg_send_end(&call->leg, NO_TRAILERS);
    }
}

/* The step. */

static void proceed(struct task *task)
{
    struct lookup_call *call = CONTAINER_OF(task, struct lookup_call, proceed);
    struct transaction *transaction = call->transaction;
    struct forge_lookup *lookup = call->lookup;

    send_what_fits(call);
    if (call->leg.other)
        return;
    if (call->is_whole && call->status == 200)
        lookup->answer = lookup_read_reply(lookup, buf_slice(&call->reply));
    if (lookup->answer)
        remember(transaction, lookup);
    look_up_cancel(transaction);
    pipeline_resume(transaction,
                    lookup->answer ? look_up(transaction) : inspect_body_again(transaction));
}

static void begin_call(struct transaction *transaction, struct forge_lookup *lookup)
{
    struct lookup_call *call = NEW(struct lookup_call);
    struct loop *loop = &transaction->worker->loop;

    call->transaction = transaction;
    call->lookup = lookup;
    call->leg.ops = &call_ops;
    call->proceed.run = proceed;
    lookup_request_compose(lookup, &call->request);
    evtimer_assign(&call->deadline, loop->events, on_deadline, call);
    timer_start(&call->deadline, BODY_BUFFER_MS); /* the body stays in memory meanwhile */
    loop_defer(loop, &call->proceed);
    transaction->lookup_call = call;
}

enum step_outcome look_up(struct transaction *transaction)
{
    if (!transaction->content.lookups.count)
        return STEP_DONE;
    FOR_EACH (lookup, transaction->content.lookups) {
        if (!lookup->answer && !recall(transaction, lookup)) {
            begin_call(transaction, lookup);
            return STEP_WAIT;
        }
    }
    return inspect_body_again(transaction);
}

void look_up_cancel(struct transaction *transaction)
{
    struct lookup_call *call = STEAL(transaction->lookup_call);

    if (!call)
        return;
    leg_part(&call->leg, NULL);
    loop_cancel(&transaction->worker->loop, &call->proceed);
    evtimer_del(&call->deadline);
    lookup_request_free(&call->request);
    buf_free(&call->reply);
    free(call);
}
