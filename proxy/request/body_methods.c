#include "request/body_methods.h"

#include "request/transaction.h"
#include "request/withhold.h"

/* A client that awaits 100 Continue is spared a long upload if the server refuses the head. */
static bool is_worth_holding(const struct http_head *request, const struct form_scan *form)
{
    bool is_short = request->body == HTTP_BODY_SIZED && request->length <= FORM_HOLD_SIZE;
    bool expects = http_fields_find(&request->fields, S("expect")) != NULL;

    return form->is_declared ? is_short || !expects : is_short && !expects;
}

void body_methods_open(struct transaction *transaction)
{
    struct body_methods *methods = &transaction->body_methods;
    struct http_head *request = transaction->request;

    if (request->body == HTTP_BODY_NONE || (request->body == HTTP_BODY_SIZED && !request->length))
        return;
    form_scan_open(&methods->form, request);
    request->body_may_be_empty =
        request->body == HTTP_BODY_STREAMED && method_is_read(request->method);
    methods->holds = request->body_may_be_empty || (methods->form.state != FORM_SCAN_OFF &&
                                                    is_worth_holding(request, &methods->form));
}

void body_methods_free(struct transaction *transaction)
{
    struct body_methods *methods = &transaction->body_methods;

    if (evtimer_initialized(&methods->hold_timer))
        evtimer_del(&methods->hold_timer);
    form_scan_free(&methods->form);
}

/* Holding. */

static void assume_body(struct transaction *transaction)
{
    transaction->body_methods.has_news |= transaction->request->body_may_be_empty;
    transaction->request->body_may_be_empty = false;
}

/* The client may be waiting to hear from the server before it sends more. */
static void on_hold_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct transaction *transaction = argument;

    transaction->body_methods.holds = false;
    if (transaction->step == AT_BUFFER && body_buffer_has_room(transaction)) {
        assume_body(transaction);
        body_buffer_add(transaction, S(""));
    }
}

bool body_methods_want_more(struct transaction *transaction)
{
    struct body_methods *methods = &transaction->body_methods;
    bool is_read = transaction->request->body_may_be_empty;

    methods->holds &= !transaction->body.ended && transaction->body.received < FORM_HOLD_SIZE &&
                      (is_read || methods->form.state != FORM_SCAN_OFF);
    if (methods->holds && !evtimer_initialized(&methods->hold_timer)) {
        evtimer_assign(&methods->hold_timer, transaction->worker->loop.events, on_hold_timer,
                       transaction);

        /* A body with no type is seldom a form, so only what has arrived already is waited for. */
        timer_start(&methods->hold_timer, is_read || methods->form.is_declared ? FORM_HOLD_MS : 0);
    }
    return methods->holds;
}

/* Judging. */

/* Whether the request may go on as it was decided, now that the methods in its head have changed.
 * If not, `now` says why. */
static bool may_go_on(const struct transaction *transaction, struct decision *now)
{
    transaction_decide(transaction,
                       transaction->confirmed_by ? transaction->confirmed_by : transaction->active,
                       NULL, now);
    if (!now->allow)
        return false;

    CLEANUP(content_plan_free)
    struct content_plan plan =
        content_plan(&now->listing, transaction->request, &transaction->caller.session);

    now->reason = now->question ? REASON_APPROVAL_REFUSED : REASON_BAD_REQUEST;
    now->detail = "its form names a method too late to be judged; send '_method' first";
    return !now->question && plan.count <= transaction->rules.count &&
           now->plan.used_count == transaction->decision.plan.used_count;
}

/* A form that cannot be read may pass only where it would not matter which method it names. */
static bool may_pass_unread(struct transaction *transaction)
{
    static const struct slice methods[] = {S_INIT("GET"), S_INIT("PUT"), S_INIT("PATCH"),
                                           S_INIT("DELETE")};
    struct slice found = transaction->request->form_methods;
    struct decision now;
    bool passes = true;

    for (size_t i = 0; passes && i < COUNT_OF(methods); i++) {
        transaction->request->form_methods = methods[i];
        passes = may_go_on(transaction, &now);
    }
    transaction->request->form_methods = found;
    return passes;
}

enum step_outcome body_methods_review(struct transaction *transaction)
{
    struct body_methods *methods = &transaction->body_methods;

    assume_body(transaction);
    if (methods->has_news) {
        methods->has_news = false;
        transaction_reset(transaction, transaction->active);
        return STEP_RESTART;
    }
    if (methods->form.unreadable && !may_pass_unread(transaction))
        return transaction_deny(transaction, FAILURE(REASON_BAD_REQUEST, methods->form.unreadable));
    return STEP_DONE;
}

/* The server has the head already. Without the rest, it never has a whole request. */
static bool review_late(struct transaction *transaction)
{
    struct body_methods *methods = &transaction->body_methods;
    struct decision now;
    bool passes = may_go_on(transaction, &now);

    methods->has_news = false;
    methods->late = now.added_methods;
    transaction->result.added_methods = withhold_added_methods(transaction, &methods->late);
    if (methods->form.unreadable && (passes || now.allow)) {
        now.reason = REASON_BAD_REQUEST;
        now.detail = methods->form.unreadable;
        passes = passes && may_pass_unread(transaction);
    }
    if (!passes) {
        transaction_send_refusal(transaction, &now, FAILURE(now.reason, now.detail));
        pipeline_abort(transaction);
    }
    return passes;
}

/* Reading. */

static bool scan(struct transaction *transaction, struct slice data, bool is_last)
{
    struct body_methods *methods = &transaction->body_methods;
    struct form_scan *form = &methods->form;
    size_t known = buf_len(&form->methods);

    if (form->state == FORM_SCAN_OFF || transaction_is_denied(transaction))
        return true;
    form_scan_add(form, data);
    if (is_last)
        form_scan_end(form);
    transaction->request->form_methods = buf_slice(&form->methods);
    methods->has_news |= buf_len(&form->methods) > known || form->unreadable;
    return !methods->has_news || transaction->step != AT_RELAY || review_late(transaction);
}

bool body_methods_add(struct transaction *transaction, struct slice data)
{
    const struct http_head *request = transaction->request;

    assume_body(transaction);

    /* With a stated length, the last byte completes the request, and no end need follow. */
    return scan(transaction, data,
                request->body == HTTP_BODY_SIZED &&
                    transaction->body.received + data.len == request->length);
}

bool body_methods_end(struct transaction *transaction)
{
    if (transaction->request->body_may_be_empty) {
        transaction->request->body_may_be_empty = false;
        transaction->request->body = HTTP_BODY_NONE;
    }
    return scan(transaction, S(""), true);
}
