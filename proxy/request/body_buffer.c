#include "request/body_buffer.h"

#include <assert.h>
#include <sys/param.h>

#include "request/filter_leaks.h"

static enum step_outcome assess(struct transaction *transaction);

/* Room. */

static struct transaction *of_room(struct reservation *room)
{
    return CONTAINER_OF(room, struct transaction, body.room);
}

static void on_granted(struct reservation *room)
{
    pipeline_resume(of_room(room), assess(of_room(room)));
}

static void on_revoked(struct reservation *room)
{
    if (room->spare)
        body_buffer_drop(of_room(room));
    else if (!transaction_is_denied(of_room(room)))
        pipeline_refuse(of_room(room), FAILURE(REASON_BUSY, NULL));
}

/* Most bodies are too small to need it, and are spared finding their client's usage. */
static struct reservation *room_for(struct transaction *transaction, size_t size)
{
    struct reservation *room = &transaction->body.room;

    if (!room->client && size > BODY_UNCOUNTED_MAX)
        *room = (struct reservation){
            .client = usage_retain(transaction_usage(transaction)),
            .granted = on_granted,
            .revoked = on_revoked,
            .job = &transaction->job,
        };
    return room;
}

static void fit_room(struct body_buffer *body)
{
    reservation_shrink(&body->room,
                       buf_len(&body->bytes) + buf_len(&body->content.inflated) + body->window);
}

/* A buffer that grew by doubling would be copied each time. */
static void allocate(struct body_buffer *body, size_t size)
{
    UNUSED char *rest = size > buf_len(&body->bytes)
                            ? buf_reserve(&body->bytes, size - buf_len(&body->bytes))
                            : NULL;
}

static void free_bytes(struct transaction *transaction)
{
    struct body_buffer *body = &transaction->body;

    (transaction->kind == KIND_LOGIN ? buf_wipe : buf_free)(&body->bytes);
    body->sent = 0;
    if (body->ended)
        body->window = 0;
    body_free(&body->content);
    fit_room(body);
}

/* The deadline. */

/* If content rules were waiting for the body, the log names the first of them. */
static enum step_outcome refuse(struct transaction *transaction, const struct failure *failure)
{
    const struct applied_rule *first = transaction->rules.items;

    return first ? transaction_deny_by(transaction, failure, first->service, &first->rule->label)
                 : transaction_deny(transaction, failure);
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct transaction *transaction = argument;
    const struct failure *late = FAILURE(REASON_BAD_REQUEST, "its body did not arrive in time");

    if (transaction->job.state != JOB_IDLE)
        pipeline_refuse(transaction, late);
    else if (transaction->step == AT_BUFFER)
        pipeline_resume(transaction, refuse(transaction, late));
    else if (transaction->step == AT_DISCARD)
        pipeline_resume(transaction, STEP_DONE);
    else if (transaction->step == AT_RELAY)
        pipeline_abort(transaction);
}

/* A deadline that is running goes on, so a request gains no time by starting again. */
void body_buffer_start_deadline(struct transaction *transaction)
{
    struct event *deadline = &transaction->body.deadline;

    if (!evtimer_initialized(deadline))
        evtimer_assign(deadline, transaction->worker->loop.events, on_deadline, transaction);
    if (!evtimer_pending(deadline, NULL))
        timer_start(deadline, BODY_BUFFER_MS);
}

static enum step_outcome wait_for_client(struct transaction *transaction)
{
    body_buffer_start_deadline(transaction);
    leg_resume(&transaction->client);
    return STEP_WAIT;
}

/* It does not run while the client is kept waiting for room. */
static void stop_deadline(struct body_buffer *body)
{
    if (evtimer_initialized(&body->deadline))
        evtimer_del(&body->deadline);
}

/* Holding. */

/* A use that needs the whole body, and how it refuses one that is too large. */
struct whole_body_use {
    uint64_t limit;
    struct failure too_large;
};

/* NULL if there is none. Content rules have their own limit, and may need only a part. */
static const struct whole_body_use *whole_body_use_of(const struct transaction *transaction)
{
    static const struct whole_body_use login = {
        LOGIN_REQUEST_MAX,
        {.reason = REASON_BAD_REQUEST,
         .detail = "it is too long for a request for a token: over " LOGIN_REQUEST_TEXT},
    };
    static const struct whole_body_use signature = {
        BODY_BUFFER_MAX,
        {.reason = REASON_UNSIGNABLE,
         .detail = "its body would have to be held to be hashed, and is over " BODY_BUFFER_TEXT
                   "; have the client send X-Amz-Content-Sha256"},
    };

    if (transaction->kind == KIND_LOGIN)
        return &login;
    return transaction->decision.plan.needs_body ? &signature : NULL;
}

uint64_t body_buffer_known_size(const struct transaction *transaction)
{
    const struct http_head *request = transaction->request;

    return request->body == HTTP_BODY_SIZED ? request->length : transaction->body.received;
}

bool body_buffer_is_read(const struct transaction *transaction)
{
    return transaction->rules.count || transaction->rules.needs_whole_body;
}

static bool is_inflating(const struct transaction *transaction)
{
    const struct body *content = &transaction->body.content;

    return content->inflater && content->state == BODY_WANTED;
}

/* The most that it could come to need. */
static size_t most_room(const struct transaction *transaction)
{
    const struct whole_body_use *use = whole_body_use_of(transaction);
    const struct http_head *request = transaction->request;
    size_t limit = body_buffer_is_read(transaction) ? transaction->rules.body_limit : 0;
    size_t most = MAX(limit, use ? use->limit : FORM_HOLD_SIZE);

    if (request->body == HTTP_BODY_SIZED)
        most = MIN(most, request->length);
    most = MAX(most, buf_len(&transaction->body.bytes));
    if (is_inflating(transaction))
        most += limit + CONTENT_WINDOW_MAX;
    return MIN(most + transaction->body.window, BODY_BUFFER_TOTAL_MAX);
}

static bool cover(struct transaction *transaction, size_t size)
{
    size_t most = most_room(transaction);
    struct body_buffer *body = &transaction->body;

    size = MIN(size + body->window, most);
    if (reservation_cover(room_for(transaction, size), size, most))
        return true;
    stop_deadline(body);
    return false;
}

/* Inflating. Nothing tells how far a body will expand, so room is reserved for a stage at a time.
 */

static bool is_due_for_inflating(const struct transaction *transaction)
{
    const struct body_buffer *body = &transaction->body;

    return is_inflating(transaction) && body->content.is_behind &&
           (body->ended || !transaction->rules.needs_whole_body);
}

/* The length at which the next stage stops. */
static size_t next_stage(const struct transaction *transaction)
{
    const struct body_buffer *body = &transaction->body;
    size_t sent = buf_len(&body->bytes), inflated = buf_len(&body->content.inflated);

    if (sent <= JOB_INLINE_MAX / 2 && inflated < JOB_INLINE_MAX / 2)
        return JOB_INLINE_MAX / 2;
    return MIN(MAX(2 * inflated, 2 * MIB), transaction->rules.body_limit + 1);
}

/* Of zstd's window, only as much is touched as has been inflated. */
static size_t size_at_stage(const struct body_buffer *body, size_t inflated)
{
    return buf_len(&body->bytes) + inflated +
           (body->content.is_zstd ? MIN(inflated, CONTENT_WINDOW_MAX) : 0);
}

static void inflate_stage(struct transaction *transaction)
{
    struct body *content = &transaction->body.content;

    body_advance(content, content->sent);
    content->pause_at = 0;
    if (content->state == BODY_REFUSED)
        body_free(content); /* even that takes milliseconds */
}

static enum step_outcome inflate_more(struct transaction *transaction)
{
    struct body_buffer *body = &transaction->body;
    size_t stage = next_stage(transaction);
    size_t besides = size_at_stage(body, stage) - stage;

    /* With all the room that there is, what it was sent as leaves less than its limit. */
    if (besides + stage > BODY_BUFFER_TOTAL_MAX)
        stage = BODY_BUFFER_TOTAL_MAX - MIN(besides, BODY_BUFFER_TOTAL_MAX);
    if (stage <= buf_len(&body->content.inflated))
        return refuse(transaction, FAILURE(REASON_BODY_TOO_LARGE, NULL));
    if (!cover(transaction, besides + stage))
        return STEP_WAIT;
    if (body->ended)
        stop_deadline(body);
    body->content.pause_at = stage;
    return pipeline_do_job(transaction, buf_len(&body->bytes) + stage, inflate_stage, assess);
}

/* The step. */

/* If no rule needs it, a body that cannot be read whole is left to stream. */
static void read_content(struct transaction *transaction)
{
    struct body_buffer *body = &transaction->body;

    body_advance(&body->content, buf_slice(&body->bytes));
    if (body->ended)
        body_end(&body->content);
    if (body->content.state == BODY_REFUSED && !transaction->rules.count) {
        transaction->rules.needs_whole_body = false;
        body_free(&body->content);
    }
}

/* No server is there yet to invite the body, and the server will get it unasked. */
static void answer_expect(struct transaction *transaction)
{
    struct http_fields *fields = &transaction->request->fields;
    const struct http_field *expect = http_fields_find(fields, S("expect"));

    if (expect && http_list_contains(expect->value, S("100-continue"))) {
        http_fields_remove(fields, S("expect"));
        leg_send_head(&transaction->client,
                      &(struct http_head){.status = 100, .phrase = S("Continue")});
    }
}

/* If all of it will be held, room is reserved for as much as is known to be coming. */
static enum step_outcome await_more(struct transaction *transaction)
{
    struct body_buffer *body = &transaction->body;
    size_t size = size_at_stage(body, buf_len(&body->content.inflated));
    size_t whole = whole_body_use_of(transaction) || transaction->rules.needs_whole_body
                       ? body_buffer_known_size(transaction)
                       : 0;

    if (!cover(transaction, MAX(size, whole)))
        return STEP_WAIT;
    allocate(body, whole);
    answer_expect(transaction);
    return wait_for_client(transaction);
}

/* Whether what is held is enough, too little, or too much. */
static enum step_outcome assess(struct transaction *transaction)
{
    struct body_buffer *body = &transaction->body;
    const struct whole_body_use *use = whole_body_use_of(transaction);
    bool wants_more = body_methods_want_more(transaction) || (use && !body->ended);

    if (body_buffer_is_read(transaction))
        read_content(transaction);
    if (body_buffer_is_read(transaction)) {
        if (body->content.state == BODY_REFUSED)
            return refuse(transaction, &body->content.failure);
        wants_more |= body->content.state == BODY_WANTED;
    }
    if (use && body_buffer_known_size(transaction) > use->limit)
        return transaction_deny(transaction, &use->too_large);
    body->window = leaks_window_size(transaction);
    if (is_due_for_inflating(transaction))
        return inflate_more(transaction);
    if (wants_more)
        return await_more(transaction);
    if (body->window && !cover(transaction, buf_len(&body->bytes)))
        return STEP_WAIT;
    stop_deadline(body);
    reservation_shrink(&body->room,
                       size_at_stage(body, buf_len(&body->content.inflated)) + body->window);
    return STEP_DONE;
}

enum step_outcome body_buffer_hold(struct transaction *transaction)
{
    struct body *content = &transaction->body.content;

    body_free(content); /* after a restart, the new rules read it from its first byte */
    if (body_buffer_is_read(transaction))
        body_open(content, &transaction->rules, transaction->request);
    content->pause_at = 0; /* only a job inflates */
    return assess(transaction);
}

void body_buffer_cancel(struct transaction *transaction)
{
    reservation_stop_waiting(&transaction->body.room);
}

/* git reads no report of a refused push until it has sent its pack. */
enum step_outcome body_buffer_discard(struct transaction *transaction)
{
    if (!transaction_is_denied(transaction))
        return STEP_DONE;
    transaction->body.window = 0;
    free_bytes(transaction);
    if (transaction->denial.failure.reply_type && !transaction->body.ended)
        return wait_for_client(transaction);
    return STEP_DONE;
}

bool body_buffer_has_room(const struct transaction *transaction)
{
    return !reservation_waits(&transaction->body.room) && transaction->job.state == JOB_IDLE;
}

void body_buffer_add(struct transaction *transaction, struct slice data)
{
    struct body_buffer *body = &transaction->body;

    if (transaction->step != AT_BUFFER)
        return;
    assert(transaction->job.state == JOB_IDLE);
    body->received += data.len;
    body->room.moved += data.len;
    buf_add(&body->bytes, data);
    pipeline_resume(transaction, assess(transaction));
}

void body_buffer_end(struct transaction *transaction)
{
    transaction->body.ended = true;
    if (transaction->step == AT_BUFFER && transaction->job.state == JOB_IDLE)
        pipeline_resume(transaction, assess(transaction));
    else if (transaction->step == AT_DISCARD)
        pipeline_resume(transaction, STEP_DONE);
}

void body_buffer_shrink(struct transaction *transaction)
{
    body_free(&transaction->body.content);
    fit_room(&transaction->body);
}

/* Sending. */

/* Whether what has been sent can be kept, with all that is known to be coming. */
static bool may_keep(struct transaction *transaction)
{
    struct body_buffer *body = &transaction->body;
    uint64_t size = body_buffer_known_size(transaction);
    size_t total = size + body->window, needed = body->ended ? 0 : body->window;

    return !body->is_dropped && size <= HTTP_REPLAY_MAX &&
           !leg_leads_to_committed(&transaction->server) &&
           reservation_cover_spare(room_for(transaction, total), needed, total - needed);
}

bool body_buffer_send(struct transaction *transaction)
{
    struct body_buffer *body = &transaction->body;
    struct audit_result *result = &transaction->result;

    for (struct slice rest = body_buffer_unsent(body); rest.len;) {
        if (!leg_may_send(&transaction->server))
            return false;

        struct slice piece = slice_take(&rest, STREAM_READ_SIZE);

        body->sent += piece.len;
        body->room.moved += piece.len;
        result->bytes_up = MAX(result->bytes_up, body->sent); /* a second try does not count */
        leg_send_data(&transaction->server, piece);
    }
    if (body->received && !may_keep(transaction))
        body_buffer_drop(transaction);
    return true;
}

void body_buffer_keep(struct transaction *transaction, struct slice data)
{
    struct body_buffer *body = &transaction->body;

    body->received += data.len;
    body->room.moved += data.len;
    if (may_keep(transaction)) {
        uint64_t size = body_buffer_known_size(transaction);

        /* Over HTTP/1.1 only the start is kept, and that needs no fresh mapping. */
        allocate(body, body->received <= BODY_START_SIZE ? MIN(size, BODY_START_SIZE) : size);
        buf_add(&body->bytes, data);
        body->sent += data.len;
    } else {
        body_buffer_drop(transaction);
    }
}

void body_buffer_keep_end(struct transaction *transaction)
{
    transaction->body.ended = true;
    if (transaction->body.window && !may_keep(transaction))
        body_buffer_drop(transaction);
}

void body_buffer_rewind(struct transaction *transaction)
{
    transaction->body.sent = 0;
    reservation_shrink(&transaction->body.room, transaction->body.room.size);
}

void body_buffer_drop(struct transaction *transaction)
{
    transaction->body.is_dropped = true;
    if (!body_buffer_unsent(&transaction->body).len)
        free_bytes(transaction);
}

void body_buffer_free(struct transaction *transaction)
{
    stop_deadline(&transaction->body);
    free_bytes(transaction);
    reservation_close(&transaction->body.room);
}
