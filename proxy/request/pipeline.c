#include "request/pipeline.h"

#include "request/exchange.h"
#include "request/inspect_body.h"
#include "request/look_up.h"
#include "request/postgres.h"
#include "request/search_body.h"
#include "request/transaction.h"
#include "request/tunnel.h"

enum {
    ANY_REQUEST = KIND_HTTP | KIND_LOGIN,
    ANY_TUNNEL = KIND_TUNNEL | KIND_POSTGRES,
    ANY = ANY_REQUEST | ANY_TUNNEL,
};

static enum step_outcome relay(struct transaction *transaction)
{
    leg_resume(&transaction->client);
    return STEP_WAIT;
}

/* Another protocol is another kind, with rows for the steps that only it takes. */
static const struct {
    unsigned kinds; /* any other kind skips the step */
    enum step_outcome (*run)(struct transaction *transaction);
    void (*cancel)(struct transaction *transaction); /* stops its wait; or NULL */
} steps[AT_END] = {
    /* Judge the head by the tenant's rules, and choose the credentials and the content rules. */
    [AT_JUDGE] = {ANY, transaction_judge, transaction_cancel_secrets},

    /* Hold as much of the body as a content rule, an AWS signature or a login needs. */
    [AT_BUFFER] = {ANY_REQUEST, body_buffer_hold, body_buffer_cancel},

    /* Start again if what is held adds a method, as a form's `_method` does. */
    [AT_METHODS] = {ANY_REQUEST, body_methods_review, NULL},

    /* Judge what is held by the content rules. */
    [AT_INSPECT] = {ANY_REQUEST, inspect_body, NULL},

    /* If a `forge` rule must ask the forge about it, do that, and judge it again. */
    [AT_LOOK_UP] = {ANY_REQUEST, look_up, look_up_cancel},

    /* If an `ask` rule matches, wait for a person's answer. */
    [AT_APPROVE] = {ANY_REQUEST, approval_await, NULL},

    /* Charge the budgets. */
    [AT_CHARGE] = {ANY, charge_budgets, charge_cancel},

    /* A refusal by any step above skips to here, so that it is recorded too. */

    /* Read and drop the rest of a refused body, if the client would not hear the refusal sooner. */
    [AT_DISCARD] = {ANY_REQUEST, body_buffer_discard, NULL},

    /* Write the decision to the audit log. Only then is a refusal sent, or a name looked up. */
    [AT_RECORD] = {ANY, transaction_record, NULL},

    /* Wait for any secret that has to be fetched or renewed. */
    [AT_SECRETS] = {KIND_HTTP | KIND_POSTGRES, transaction_await_secrets,
                    transaction_cancel_secrets},

    /* Search what is held for those secrets and the others, and hash it for a signature. */
    [AT_SEARCH] = {ANY_REQUEST, search_body, NULL},

    /* Get a verified connection: a request takes one from the pool, and a tunnel dials its own. */
    [AT_CONNECT] = {KIND_HTTP, exchange_connect, exchange_cancel_connect},
    [AT_DIAL] = {ANY_TUNNEL, tunnel_dial, tunnel_cancel_dial},

    /* No step above sends anything to the server. Each step below does. */

    /* Put the real secrets in the head, and send it with the body that is held. */
    [AT_INJECT] = {KIND_HTTP, exchange_inject, NULL},

    /* Have the supervisor deal with the real token endpoint, and pass its answer on. */
    [AT_LOGIN_ENDPOINT] = {KIND_LOGIN, login_endpoint_forward, login_endpoint_cancel},

    /* Log in to the database with the real password, or pass on a request to cancel a query. */
    [AT_POSTGRES_LOGIN] = {KIND_POSTGRES, postgres_log_in, postgres_cancel_login},

    /* Pass data both ways, until both have ended. */
    [AT_RELAY] = {KIND_HTTP | ANY_TUNNEL, relay, NULL},
};

/* The driver. */

static enum step_outcome run_step(struct transaction *transaction)
{
    return steps[transaction->step].kinds & transaction->kind
               ? steps[transaction->step].run(transaction)
               : STEP_DONE;
}

static bool is_at_work(const struct transaction *transaction)
{
    return transaction->job.state == JOB_RUNNING;
}

static void cancel_step(struct transaction *transaction)
{
    job_cancel(&transaction->job);
    if (steps[transaction->step].cancel)
        steps[transaction->step].cancel(transaction);
}

static void finish(struct transaction *transaction)
{
    transaction->step = AT_END;
    transaction_close(transaction);
}

/* Act on the outcome of the current step, and run the following ones until one waits. */
static void advance(struct transaction *transaction, enum step_outcome outcome)
{
    for (; outcome != STEP_WAIT; outcome = run_step(transaction)) {
        if (outcome == STEP_DONE) {
            transaction->step++;
        } else if (outcome == STEP_RESTART) {
            transaction->step = AT_JUDGE;
        } else if (transaction->step < AT_DISCARD) {
            approval_close(transaction);
            transaction->step = AT_DISCARD;
        } else {
            transaction_send_refusal(transaction, &transaction->decision,
                                     &transaction->denial.failure);
            transaction->step = AT_END;
        }
        if (transaction->step == AT_END) {
            finish(transaction);
            return;
        }
    }
}

static void run_from(struct transaction *transaction, enum step step)
{
    transaction->step = step;
    advance(transaction, run_step(transaction));
}

/* When a transaction's tenant is replaced, one that has sent nothing starts again at the first
 * step. One that has sent something is judged by the new policy, and is cut if that would stop it.
 */

static struct active_tenant *tenant_in_force(const struct transaction *transaction)
{
    return context_find_tenant(transaction->worker, &transaction->caller);
}

/* It keeps its held body, its question or answer, and what it has paid. */
static void restart(struct transaction *transaction, struct active_tenant *active)
{
    cancel_step(transaction);
    if (transaction->step > AT_CHARGE)
        charge_remember(transaction);
    transaction_reset(transaction, active);
    run_from(transaction, AT_JUDGE);
}

/* Rules are not compared one by one: after any change to the policy, all count as new. */
static bool has_new_content_rules(const struct transaction *transaction,
                                  const struct active_tenant *active, const struct decision *now)
{
    if (strcmp(active->tenant->policy->hash, transaction->active->tenant->policy->hash) == 0)
        return false;

    CLEANUP(content_plan_free)
    struct content_plan plan =
        content_plan(&now->listing, transaction->request, &transaction->caller.session);

    return plan.may_refuse;
}

/* Why one that has sent something must stop under `active`, which decides `now`; or REASON_NONE. */
static struct failure reason_to_cut(const struct transaction *transaction,
                                    const struct active_tenant *active, const struct decision *now)
{
    static const char changed[] = "the policy has changed";

    if (!active || !now->allow)
        return *FAILURE(now->reason, active ? changed : now->detail);
    if (transaction->kind == KIND_HTTP && exchange_has_more_to_send(transaction)) {
        if (now->question && !transaction->decision.question)
            return *FAILURE(REASON_APPROVAL_REFUSED, changed);
        if (has_new_content_rules(transaction, active, now))
            return *FAILURE(REASON_CONTENT_RULE, "the policy has changed; send it again");
    }
    return (struct failure){.reason = REASON_NONE};
}

static void cut_unless_allowed(struct transaction *transaction, struct active_tenant *active)
{
    struct decision now;

    transaction_decide(transaction, active, NULL, &now);

    struct failure failure = reason_to_cut(transaction, active, &now);

    if (failure.reason == REASON_NONE) {
        transaction_confirm(transaction, active);
        return;
    }
    cancel_step(transaction);
    transaction_send_refusal(transaction, &now, &failure);
    finish(transaction);
}

static void recheck(struct transaction *transaction)
{
    /* One that waits for the store, the log or a thread is looked at afterwards. */
    if (transaction->step == AT_CHARGE || transaction->step == AT_RECORD ||
        transaction->step == AT_END || is_at_work(transaction) ||
        transaction_is_denied(transaction))
        return;

    struct active_tenant *active = tenant_in_force(transaction);

    if (active == transaction->active)
        return;
    if (transaction->step < AT_INJECT)
        restart(transaction, active);
    else if (!active || active != transaction->confirmed_by)
        cut_unless_allowed(transaction, active);
}

void transactions_recheck(struct worker_context *worker)
{
    struct transaction *transaction;

    LIST_FOREACH (transaction, &worker->transactions, link)
        recheck(transaction);
}

void transactions_judge_unlisted(struct worker_context *worker)
{
    struct transaction *transaction;

    LIST_FOREACH (transaction, &worker->transactions, link)
        if (transaction->step <= AT_APPROVE && !is_at_work(transaction) &&
            !transaction_is_denied(transaction) && decision_lacks_rule(&transaction->decision))
            restart(transaction, transaction->active);
}

/* What the steps and the connections call. */

void pipeline_begin(struct transaction *transaction, const struct failure *fault)
{
    transaction_open(transaction, tenant_in_force(transaction), fault);
    run_from(transaction, AT_JUDGE);
}

void pipeline_resume(struct transaction *transaction, enum step_outcome outcome)
{
    /* These two waits cannot be cancelled, so what happened meanwhile is dealt with now. */
    bool is_recorded =
        (transaction->step == AT_RECORD || transaction->step == AT_SEARCH) && outcome == STEP_DONE;
    struct active_tenant *active = is_recorded ? tenant_in_force(transaction) : transaction->active;

    if (is_recorded && !transaction->client.other)
        finish(transaction);
    else if (active != transaction->active)
        restart(transaction, active);
    else
        advance(transaction, outcome);
}

static void do_work(struct job *job)
{
    struct transaction *transaction = CONTAINER_OF(job, struct transaction, job);

    transaction->work(transaction);
}

static void on_job_done(struct job *job)
{
    struct transaction *transaction = CONTAINER_OF(job, struct transaction, job);
    struct active_tenant *active = tenant_in_force(transaction);

    if (transaction_is_denied(transaction))
        advance(transaction, STEP_REFUSE);
    else if (transaction->step < AT_RECORD && active != transaction->active)
        restart(transaction, active);
    else
        pipeline_resume(transaction, transaction->then(transaction));
}

enum step_outcome pipeline_do_job(struct transaction *transaction, size_t size,
                                  void (*work)(struct transaction *transaction),
                                  enum step_outcome (*then)(struct transaction *transaction))
{
    transaction->job.work = do_work;
    transaction->job.done = on_job_done;
    transaction->work = work;
    transaction->then = then;
    return job_do(&transaction->job, transaction_usage(transaction), size) ? then(transaction)
                                                                           : STEP_WAIT;
}

void pipeline_refuse(struct transaction *transaction, const struct failure *failure)
{
    if (is_at_work(transaction)) {
        UNUSED enum step_outcome later = transaction_is_denied(transaction)
                                             ? STEP_REFUSE
                                             : transaction_deny(transaction, failure);
    } else if (transaction->step == AT_DISCARD) {
        advance(transaction, STEP_DONE);
    } else if (transaction->step > AT_RECORD && transaction->step < AT_INJECT &&
               transaction->worker->loop.stopping && !reason_is_denial(failure->reason)) {
        transaction->result.cut = CUT_BY_SHUTDOWN; /* it is keymoat that broke off the dial */
        pipeline_abort(transaction);
    } else if (transaction->step != AT_RECORD && transaction->step != AT_END) {
        cancel_step(transaction);
        advance(transaction, transaction_deny(transaction, failure));
    }
}

void pipeline_abort(struct transaction *transaction)
{
    if (transaction->step <= AT_RECORD) {
        pipeline_refuse(
            transaction,
            FAILURE(transaction->step == AT_APPROVE ? REASON_APPROVAL_REFUSED : REASON_BAD_REQUEST,
                    "it ended before it was decided"));
    } else if (transaction->step != AT_END && !is_at_work(transaction)) {
        cancel_step(transaction);
        finish(transaction);
    }
}

/* The next connection gets the whole request afresh, so it counts as having sent nothing. */
void pipeline_retry(struct transaction *transaction)
{
    struct active_tenant *active = tenant_in_force(transaction);

    if (active == transaction->active)
        run_from(transaction, AT_CONNECT);
    else
        restart(transaction, active);
}
