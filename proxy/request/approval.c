#include "request/approval.h"

#include "base/print.h"
#include "request/offer.h"
#include "request/withhold.h"
#include "json/writer.h"

struct approval_answer {
    const char *name;    /* in the log */
    const char *refusal; /* what the client is told; NULL for a yes */
};

static const struct approval_answer yes_once = {"once", NULL};
static const struct approval_answer yes_for_run = {"run", NULL};
static const struct approval_answer yes_earlier = {"earlier", NULL};
static const struct approval_answer no = {"no", "the answer was no"};
static const struct approval_answer timed_out = {"timeout", "nobody answered in time"};
static const struct approval_answer not_asked = {"failed", "nobody could be asked"};
static const struct approval_answer too_many = {
    "failed", "too many requests are waiting for an answer already"};

static struct transaction *transaction_of(struct approval *approval)
{
    return CONTAINER_OF(approval, struct transaction, approval);
}

static void record(struct transaction *transaction, const char *answer)
{
    const struct approval *approval = &transaction->approval;
    struct audit_caller caller;

    audit_record_approval(transaction->worker->audit_batch.log,
                          &(struct audit_approval){transaction->result.id, answer, approval->by,
                                                   approval->service, approval->rule,
                                                   audit_caller_of(&transaction->caller, &caller)});
    transaction->approval.is_recorded = true;
}

/* Whether a content rule leaves it to a person. */
static bool content_asks(const struct transaction *transaction)
{
    return transaction->content.reason == REASON_APPROVAL_REFUSED;
}

/* A content rule has its own words for a refusal, in a form that the client shows. */
static enum step_outcome refuse(struct transaction *transaction, const char *why)
{
    const struct content_verdict *content = &transaction->content;

    if (!content_asks(transaction))
        return transaction_deny_by(transaction, FAILURE(REASON_APPROVAL_REFUSED, why),
                                   transaction->decision.asker, transaction->decision.rule);

    AUTO_FREE char *detail = mem_format("%s: %.*s", why, SLICE_ARG(buf_slice(&content->detail)));
    const struct failure failure = {.reason = REASON_APPROVAL_REFUSED,
                                    .detail = detail,
                                    .reply_type = content->reply_type,
                                    .reply = buf_slice(&content->reply)};

    return transaction_deny_by(transaction, &failure, content->by.service,
                               &content->by.rule->label);
}

/* The answer is recorded here, and not when it arrives, since readers of the log expect it just
 * before the request's own record. */
static enum step_outcome use_answer(struct transaction *transaction)
{
    const struct approval *approval = &transaction->approval;
    const struct approval_answer *answer = approval->answer;

    if (!answer)
        return STEP_WAIT;
    record(transaction, approval->is_recorded ? yes_earlier.name : answer->name);
    return answer->refusal ? refuse(transaction, answer->refusal) : STEP_DONE;
}

static void stop_waiting(struct approval *approval)
{
    monitor_call_cancel(&approval->monitor_call);
    LIST_REMOVE(approval, link);
}

/* A request that has started again may be at an earlier step. The answer then waits for it. */
static void deliver(struct approval *approval, const struct approval_answer *answer,
                    struct slice by)
{
    struct transaction *transaction = transaction_of(approval);

    stop_waiting(approval);
    approval->answer = answer;
    approval->by = slice_dup(by);
    if (transaction->step == AT_APPROVE)
        pipeline_resume(transaction, use_answer(transaction));
}

/* What a yes for the whole run covers: one rule, for one client with the same session values. No
 * scope is the start of another. For free(). */
static char *scope_of(const struct transaction *transaction)
{
    const struct client_info *caller = &transaction->caller;
    AUTO_BUF struct buf scope = {0};
    struct client_key key;

    client_key_of(caller, &key);
    escape_json(&scope, slice_of(key.text));
    escape_json(&scope, session_values_all(&caller->session));
    escape_json(&scope, slice_of(transaction->approval.service));
    escape_json(&scope, slice_of(transaction->approval.rule));
    return slice_dup(buf_slice(&scope));
}

/* Who has approved its scope for the run; or NULL. */
static const char *approver_for_run(const struct transaction *transaction)
{
    AUTO_FREE char *scope = scope_of(transaction);
    size_t len = strlen(scope);

    FOR_EACH (approved, transaction->active->approved)
        if (strncmp(*approved, scope, len) == 0)
            return *approved + len;
    return NULL;
}

void approval_remember(struct strings *approved, const char *scope, struct slice by)
{
    if (approved->count == APPROVED_MAX) {
        free(approved->items[0]);
        memmove(approved->items, approved->items + 1, --approved->count * sizeof(char *));
    }
    VEC_PUSH(*approved, mem_format("%s%.*s", scope, SLICE_ARG(by)));
}

static void approve_for_run(struct approval *approval, struct slice by)
{
    struct transaction *transaction = transaction_of(approval);
    AUTO_FREE char *scope = scope_of(transaction);

    approval_remember(&transaction->active->approved, scope, by);
    deliver(approval, &yes_for_run, by);
    for (struct approval *other = LIST_FIRST(&transaction->worker->approvals), *next; other;
         other = next) {
        next = LIST_NEXT(other, link);
        if (approver_for_run(transaction_of(other)))
            deliver(other, &yes_earlier, by);
    }
}

static void on_answer(struct monitor_call *monitor_call, bool granted, struct slice answer)
{
    struct approval *approval = CONTAINER_OF(monitor_call, struct approval, monitor_call);
    struct slice by = answer, word;

    slice_split(&by, '\n', &word);
    if (monitor_call->timed_out) {
        approval->went_unanswered = true;
        deliver(approval, &timed_out, S(""));
    } else if (!granted) {
        print_line(PRINT_ERROR, "cannot ask for approval: %.*s", SLICE_ARG(answer));
        deliver(approval, &not_asked, S(""));
    } else if (slice_equal(word, S("run"))) {
        approve_for_run(approval, by);
    } else {
        deliver(approval, slice_equal(word, S("once")) ? &yes_once : &no, by);
    }
}

static const char *service_that_asks(const struct transaction *transaction)
{
    const struct service *asker = transaction->decision.asker;

    return (asker ? asker : transaction->content.by.service)->name;
}

/* What holds the request, and so what a yes for the run covers. For free(). */
static char *rule_that_asks(const struct transaction *transaction)
{
    const struct decision *decision = &transaction->decision;
    AUTO_BUF struct buf rule = {0};

    if (decision_lacks_rule(decision)) {
        struct endpoint endpoint = withhold_endpoint(transaction, &decision->endpoint);

        endpoint_add_text(&rule, &endpoint);
    } else if (decision->question) {
        buf_add(&rule, slice_of(decision->question->text));
    }
    if (content_asks(transaction))
        buf_format(&rule, "%s%.*s", decision->question ? ", " : "",
                   SLICE_ARG(buf_slice(&transaction->content.question)));
    return slice_dup(buf_slice(&rule));
}

static void add_question(struct buf *out, struct transaction *transaction)
{
    struct endpoint endpoint = withhold_endpoint(transaction, &transaction->decision.endpoint);
    AUTO_FREE char *rule = rule_that_asks(transaction);
    AUTO_BUF struct buf request = {0};
    struct json_writer json = {.out = out};

    endpoint_add_text(out, &endpoint);
    buf_add_byte(out, '\n');
    withhold_add_request(&request, transaction);
    json_begin_object(&json, NULL);
    json_write_text(&json, "request", buf_slice(&request));
    json_write_text(&json, "content", buf_slice(&transaction->content.subject));
    json_write_string(&json, "service", service_that_asks(transaction));
    json_write_string(&json, "rule", rule);
    json_write_string(&json, "client", transaction->caller.client);
    json_write_string(&json, "policy", transaction->active->name);
    if (transaction->caller.pass.id[0])
        json_write_string(&json, "token", transaction->caller.pass.id);
    if (transaction->caller.session.len)
        session_values_write(&json, &transaction->caller.session);
    if (decision_lacks_rule(&transaction->decision))
        offer_write_rules(&json, transaction);
    json_end_object(&json);
}

/* Tenants share as in auth/client_limits.h. */
static bool has_too_many(const struct transaction *asker)
{
    struct approval *approval;
    size_t of_client = 0, of_tenant = 0, of_all = 0;
    struct client_key own, theirs;

    client_key_of(&asker->caller, &own);
    LIST_FOREACH (approval, &asker->worker->approvals, link) {
        const struct transaction *other = transaction_of(approval);

        client_key_of(&other->caller, &theirs);
        of_client += strcmp(theirs.text, own.text) == 0;
        of_tenant += strcmp(other->active->name, asker->active->name) == 0;
        of_all++;
    }
    return of_client >= APPROVALS_PER_CLIENT_MAX ||
           (asker->worker->client_limits.has_several_tenants &&
            of_tenant + of_all >= QUESTIONS_MAX);
}

static void ask(struct transaction *transaction, struct slice question)
{
    struct approval *approval = &transaction->approval;
    struct worker_context *worker = transaction->worker;

    approval->question = slice_dup(question);
    approval->service = mem_strdup(service_that_asks(transaction));
    approval->rule = rule_that_asks(transaction);

    const char *approver = approver_for_run(transaction);

    if (approver) {
        approval->answer = &yes_earlier;
        approval->by = mem_strdup(approver);
        return;
    }
    if (has_too_many(transaction)) {
        approval->answer = &too_many;
        approval->went_unanswered = true;
        return;
    }
    LIST_INSERT_HEAD(&worker->approvals, approval, link);
    approval->monitor_call.answered = on_answer;
    monitor_call_send(&approval->monitor_call, &worker->loop, worker->tenants.monitor_fd,
                      MONITOR_CALL_APPROVAL, question, worker->ask_timeout_ms);
}

enum step_outcome approval_await(struct transaction *transaction)
{
    const struct approval *approval = &transaction->approval;

    if (approval->answer == &no)
        return use_answer(transaction);
    if (!transaction->decision.question && !content_asks(transaction)) {
        approval_close(transaction);
        return STEP_DONE;
    }

    AUTO_BUF struct buf question = {0};

    add_question(&question, transaction);
    if (!approval->question || !slice_equal(slice_of(approval->question), buf_slice(&question))) {
        approval_close(transaction);
        ask(transaction, buf_slice(&question));
    }
    return use_answer(transaction);
}

void approval_close(struct transaction *transaction)
{
    struct approval *approval = &transaction->approval;

    if (!approval->question)
        return;
    if (!approval->answer)
        stop_waiting(approval);
    if (!approval->is_recorded) {
        record(transaction, approval->answer ? approval->answer->name : "withdrawn");
        audit_batch_write_soon(&transaction->worker->audit_batch);
    }
    free(approval->question);
    free(approval->service);
    free(approval->rule);
    free(approval->by);
    *approval = (struct approval){.went_unanswered = approval->went_unanswered};
}
