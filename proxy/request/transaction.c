#include "request/transaction.h"

#include <sys/param.h>

#include "config/widen.h"
#include "creds/binding.h"
#include "policy/session_reference.h"
#include "request/filter_leaks.h"
#include "request/offer.h"
#include "request/postgres.h"
#include "request/refusal.h"
#include "request/tenant_metrics.h"
#include "request/withhold.h"

/* Refusing. */

enum step_outcome transaction_deny_by(struct transaction *transaction,
                                      const struct failure *failure, const struct service *service,
                                      const struct rule *rule)
{
    struct denial *denial = &transaction->denial;
    char *detail = failure->detail ? mem_strdup(failure->detail) : NULL;

    if (detail)
        bound_secrets_blank(transaction_secrets(transaction), detail, strlen(detail));
    free(denial->detail);
    *denial = (struct denial){*failure, detail, service, rule};
    denial->failure.detail = detail;
    if (failure->address) {
        transaction_note_upstream(transaction, failure->address);
        denial->failure.address = &transaction->upstream;
    }
    return STEP_REFUSE;
}

enum step_outcome transaction_deny(struct transaction *transaction, const struct failure *failure)
{
    return transaction_deny_by(transaction, failure, transaction->decision.service,
                               transaction->decision.rule);
}

static bool shares_gateway(const struct transaction *transaction)
{
    return transaction->active && (transaction->active->tenant->policy->is_from_folder ||
                                   transaction->worker->tenants.current.count > 1);
}

void transaction_send_refusal(struct transaction *transaction, const struct decision *decision,
                              const struct failure *failure)
{
    struct decision shown = *decision;
    struct http_head request = {0};
    struct refusal refusal = {
        .failure = failure, .decision = &shown, .session = &transaction->caller.session};

    withhold_mark(transaction); /* a secret may have been fetched since it was judged */
    refusal.policy = shares_gateway(transaction) ? transaction->caller.policy : NULL;
    refusal.withholds_path = transaction->withholds_path;
    shown.endpoint = withhold_endpoint(transaction, &decision->endpoint);
    if (transaction->request) {
        request = *transaction->request;
        request.method = withhold_method(transaction);
        refusal.request = &request;
    }
    transaction->result.reason = failure->reason;
    if (transaction->request ? transaction->result.status != 0 : transaction->step == AT_RELAY)
        transaction->result.cut = reason_is_denial(failure->reason) ? CUT_BY_POLICY : CUT_BY_SERVER;
    refusal.is_live = transaction->active && transaction->active->tenant->policy->is_live;
    if (refusal_report(&refusal, transaction->worker) && refusal.is_live)
        offer_make(transaction, failure->reason, refusal.counted);
    if (transaction->request && transaction->result.status == 0) {
        transaction->result.status = reason_info(failure->reason)->status;
        refusal_send(&refusal, &transaction->client);
    } else if (transaction->postgres) {
        AUTO_BUF struct buf explanation = {0};

        refusal_add_explanation(&explanation, &refusal);
        postgres_send_refusal(transaction, failure->reason, buf_slice(&explanation));
    }
}

/* Judging. */

static const struct keyring *keyring_under(const struct transaction *transaction,
                                           const struct active_tenant *active)
{
    return active == transaction->active ? transaction_keyring(transaction)
                                         : active->tenant->keyring;
}

void transaction_decide(const struct transaction *transaction, const struct active_tenant *active,
                        const struct failure *fault, struct decision *decision)
{
    const struct endpoint *dialled = &transaction->caller.dialled;

    if (!active)
        decide_fault(dialled, transaction->request,
                     FAILURE(REASON_UNAUTHORIZED,
                             context_refusal(transaction->worker, &transaction->caller)),
                     decision);
    else if (transaction->postgres && !fault)
        decide_postgres(active->tenant->policy, keyring_under(transaction, active),
                        &transaction->caller.session, dialled, transaction->postgres, decision);
    else if (!transaction->request)
        decide_tunnel(active->tenant->policy, dialled, fault, decision);
    else if (fault)
        decide_fault(dialled, transaction->request, fault, decision);
    else
        decide_request(active->tenant->policy, keyring_under(transaction, active),
                       &transaction->caller.session, transaction->pass, dialled,
                       transaction->request, decision);
    if (active && !fault && transaction->caller.is_bound)
        decide_target(&transaction->caller.target, decision);
}

/* Take the first of the tenant's passes that lets it through, and judge it by that. */
static void take_pass(struct transaction *transaction)
{
    struct passes *passes = &transaction->active->passes;
    struct decision with_pass;

    FOR_EACH (pass, *passes) {
        transaction->pass = *pass;
        transaction_decide(transaction, transaction->active, NULL, &with_pass);
        if (with_pass.allow && !decision_lacks_rule(&with_pass)) {
            transaction->decision = with_pass;
            *pass = passes->items[--passes->count];
            return;
        }
    }
    transaction->pass = NULL;
}

static void on_file_read(struct secret_waiter *secret_waiter, UNUSED const char *cause)
{
    pipeline_resume(CONTAINER_OF(secret_waiter, struct transaction, secret_waiter), STEP_RESTART);
}

/* A session's files are read before any of its requests goes on, or is logged, since each is
 * searched for what they hold. One that is missing matters only to a request that needs it. */
static bool awaits_session_file(struct transaction *transaction)
{
    const struct session_secrets *secrets = transaction->session_secrets;

    transaction->secret_waiter.on_ready = on_file_read;
    while (secrets && transaction->files_ready < secrets->keyring->bindings.count) {
        size_t index = transaction->files_ready++;
        const struct binding *binding = &secrets->keyring->bindings.items[index];
        const char *cause;

        if (binding->is_per_session && binding->leader == index && binding_is_quick(binding) &&
            !secret_caches_has_just_failed(secrets->caches, binding) &&
            secret_caches_wait(secrets->caches, binding, &transaction->secret_waiter, &cause) ==
                SECRET_CACHE_AWAITED)
            return true;
    }
    return false;
}

/* The detail is the policy's own text, such as where a `forge` rule lets writes go. */
static enum step_outcome deny_as_decided(struct transaction *transaction)
{
    const struct decision *decision = &transaction->decision;
    AUTO_FREE char *detail =
        decision->detail ? session_describe(decision->detail, &transaction->caller.session) : NULL;

    return transaction_deny(transaction, FAILURE(decision->reason, detail));
}

enum step_outcome transaction_judge(struct transaction *transaction)
{
    struct decision *decision = &transaction->decision;
    const struct failure *fault = STEAL(transaction->fault);

    transaction_decide(transaction, transaction->active, fault, decision);
    if (decision_lacks_rule(decision) && transaction->request && !transaction->pass)
        take_pass(transaction);
    if (transaction->request)
        transaction->withholds_path |= inspect_path_has_secret(transaction);
    withhold_mark(transaction);
    if (transaction->request && !fault && awaits_session_file(transaction))
        return STEP_WAIT;
    if (!decision->allow)
        return deny_as_decided(transaction);
    if (transaction->request) {
        transaction->rules =
            content_plan(&decision->listing, transaction->request, &transaction->caller.session);
        transaction->kind = login_endpoint_find(transaction) ? KIND_LOGIN : KIND_HTTP;
    }
    return leaks_judge(transaction);
}

/* Recording. */

/* The names are the policy's. Those that a client asks for in vain could be anything. */
static char *describe_login(const struct transaction *transaction)
{
    const struct swap_plan *plan = &transaction->decision.plan;

    if (transaction->postgres->cancels)
        return mem_strdup("cancel");
    return plan->used_count
               ? credential_describe_login(plan->credential, &transaction->caller.session)
               : NULL;
}

static void queue_decision(const struct transaction *transaction)
{
    struct audit_log *log = transaction->worker->audit_batch.log;
    const struct decision *decision = &transaction->decision;
    bool is_denied = transaction_is_denied(transaction);
    const struct service *service = is_denied ? transaction->denial.service : decision->service;
    const struct rule *rule = is_denied ? transaction->denial.rule : decision->rule;
    struct endpoint endpoint = withhold_endpoint(transaction, &decision->endpoint);
    struct audit_caller caller;
    struct audit_decision record = {
        .id = transaction->result.id,
        .endpoint = &endpoint,
        .added_methods = withhold_added_methods(transaction, &decision->added_methods),
        .allow = !is_denied,
        .reason = transaction->denial.failure.reason,
        .service = service ? service->name : NULL,
        .rule = rule ? rule->text : NULL,
        .credential = decision->plan.credential ? decision->plan.credential->name : NULL,
        .caller = audit_caller_of(&transaction->caller, &caller),
        .content = buf_slice(&transaction->content.subject),
    };

    if (transaction->request) {
        record.method = withhold_method(transaction);
        record.target =
            transaction->withholds_path ? S(PATH_WITHHELD) : transaction->request->target;
    }

    AUTO_FREE char *login = transaction->postgres ? describe_login(transaction) : NULL;

    if (login)
        record.content = slice_of(login);
    (transaction->request ? audit_record_request : audit_record_connect)(log, &record);
}

/* It stays in this step, to learn whether the log owes a result for it. */
static void on_overdue(struct audit_waiter *audit_waiter)
{
    struct transaction *transaction = CONTAINER_OF(audit_waiter, struct transaction, audit_waiter);

    transaction_send_refusal(transaction, &transaction->decision,
                             FAILURE(REASON_AUDIT_UNAVAILABLE, NULL));
    leg_part(&transaction->client, NULL);
}

static void on_recorded(struct audit_waiter *audit_waiter, bool written)
{
    struct transaction *transaction = CONTAINER_OF(audit_waiter, struct transaction, audit_waiter);
    bool was_allowed = !transaction_is_denied(transaction);
    enum step_outcome outcome = was_allowed ? STEP_DONE : STEP_REFUSE;

    if (!written)
        outcome = transaction_deny(transaction, FAILURE(REASON_AUDIT_UNAVAILABLE, NULL));

    /* The log drops an `allow` that it could not write, and keeps a denial until there is room. */
    if (!written && was_allowed)
        queue_decision(transaction);
    transaction->owes_result = outcome == STEP_DONE;
    pipeline_resume(transaction, audit_waiter->is_overdue ? STEP_DONE : outcome);
}

enum step_outcome transaction_record(struct transaction *transaction)
{
    queue_decision(transaction);
    transaction->audit_waiter =
        (struct audit_waiter){.overdue = on_overdue, .recorded = on_recorded};
    audit_batch_await(&transaction->worker->audit_batch, &transaction->audit_waiter);
    return STEP_WAIT;
}

void transaction_note_response(struct transaction *transaction, unsigned status)
{
    transaction->result.status = status;
    if (transaction->worker->has_metrics)
        transaction->response_us = MAX(clock_us() - transaction->started_us, 1);
}

void transaction_note_upstream(struct transaction *transaction, const struct address *address)
{
    transaction->upstream = *address;
    transaction->result.upstream = &transaction->upstream;
}

/* A client that has ended its side of a tunnel need not stay for the server's end, and at the end
 * of a run it has not. One that outlasts draining was still listening. */
void transaction_note_closed(struct transaction *transaction, enum cut_by side, bool client_ended,
                             bool server_ended)
{
    const struct worker_context *worker = transaction->worker;
    bool has_left = worker->loop.stopping ? !worker->draining : side == CUT_BY_CLIENT;

    if (!server_ended && !(client_ended && has_left))
        transaction->result.cut = worker->loop.stopping ? CUT_BY_SHUTDOWN : side;
}

static void record_result(struct transaction *transaction)
{
    struct worker_context *worker = transaction->worker;
    struct audit_result *result = &transaction->result;
    bool follows_closely =
        transaction->started_us < worker->last_result_us + AUDIT_BATCH_DELAY_MS * UINT64_C(1000);

    worker->last_result_us = clock_us();
    result->duration_us = worker->last_result_us - transaction->started_us;
    audit_record_result(worker->audit_batch.log, result);

    /* When requests come close together, the next one's record takes this one along. */
    if (LIST_EMPTY(&worker->transactions) && !follows_closely)
        audit_batch_write(&worker->audit_batch);
    else
        audit_batch_write_soon(&worker->audit_batch);
    worker->counters->allowed += result->reason == REASON_NONE;
    worker->counters->by_cut[result->cut]++;
    worker->counters->bytes_up += result->bytes_up;
    worker->counters->bytes_down += result->bytes_down;
}

/* Waiting for secrets. */

struct secret_caches *transaction_caches(const struct transaction *transaction,
                                         const struct binding *binding)
{
    return binding->is_per_session ? transaction->session_secrets->caches
                                   : transaction->active->secret_caches;
}

static void on_secret_ready(struct secret_waiter *secret_waiter, const char *cause)
{
    struct transaction *transaction =
        CONTAINER_OF(secret_waiter, struct transaction, secret_waiter);

    if (cause)
        pipeline_refuse(transaction, FAILURE(REASON_SECRET_UNAVAILABLE, cause));
    else
        pipeline_resume(transaction, transaction_await_secrets(transaction));
}

enum step_outcome transaction_await_secrets(struct transaction *transaction)
{
    const struct swap_plan *plan = &transaction->decision.plan;

    transaction->secret_waiter.on_ready = on_secret_ready;
    while (transaction->secrets_ready < plan->used_count) {
        const struct binding *binding = plan->used[transaction->secrets_ready++];
        const char *cause = NULL;
        enum secret_cache_state state = secret_caches_wait(
            transaction_caches(transaction, binding), binding, &transaction->secret_waiter, &cause);

        if (state == SECRET_CACHE_AWAITED)
            return STEP_WAIT;
        if (state == SECRET_CACHE_FAILED)
            return transaction_deny(transaction, FAILURE(REASON_SECRET_UNAVAILABLE, cause));
    }
    return STEP_DONE;
}

void transaction_cancel_secrets(struct transaction *transaction)
{
    secret_waiter_cancel(&transaction->secret_waiter);
}

/* Beginning and ending. */

/* A tenant that has been replaced is not freed while it has users. Either tenant may be NULL. */
static void use_tenant(struct active_tenant **slot, struct active_tenant *active)
{
    if (active)
        active->users++;
    if (*slot)
        (*slot)->users--;
    *slot = active;
}

void transaction_confirm(struct transaction *transaction, struct active_tenant *active)
{
    struct session_table *table = &transaction->worker->tenants.sessions;
    const struct session_secrets *earlier = transaction_session_secrets(transaction);
    struct session_secrets *secrets =
        active ? session_secrets_use(table, active->tenant, &transaction->caller.session) : NULL;

    if (secrets)
        secret_caches_take_over(secrets->caches, earlier ? earlier->keyring : NULL);
    session_secrets_release(table, transaction->confirmed_secrets);
    transaction->confirmed_secrets = secrets;
    use_tenant(&transaction->confirmed_by, active);
}

static void set_tenant(struct transaction *transaction, struct active_tenant *active)
{
    struct session_table *table = &transaction->worker->tenants.sessions;

    session_secrets_release(table, transaction->session_secrets);
    transaction->session_secrets =
        active ? session_secrets_use(table, active->tenant, &transaction->caller.session) : NULL;
    use_tenant(&transaction->active, active);
}

static void change_tenant(struct transaction *transaction, struct active_tenant *active)
{
    judging_free(&transaction->judging);
    body_search_free(&transaction->search);
    content_plan_free(&transaction->rules);
    content_verdict_free(&transaction->content);
    transaction_confirm(transaction, NULL);
    set_tenant(transaction, active);
}

void transaction_reset(struct transaction *transaction, struct active_tenant *active)
{
    if (transaction->owes_result) {
        uint64_t id = audit_log_next_id(transaction->worker->audit_batch.log);

        transaction->result.restarted_as = id;
        record_result(transaction);
        transaction->result = (struct audit_result){.id = id};
        transaction->owes_result = transaction->has_reported_secret = false;
        transaction->started_us = clock_us();
    }
    change_tenant(transaction, active);
    transaction->content = (struct content_verdict){0};
    transaction->files_ready = transaction->secrets_ready = 0;
}

/* This runs as a task, so the answer is on its way before the result is written. */
static void release(struct task *task)
{
    struct transaction *transaction = CONTAINER_OF(task, struct transaction, release);

    if (transaction->pins)
        return;
    LIST_REMOVE(transaction, link);
    if (transaction->owes_result)
        record_result(transaction);
    if (transaction->owes_result || transaction->result.reason != REASON_NONE)
        tenant_metrics_add(transaction->worker, &transaction->caller, &transaction->result,
                           transaction->response_us);
    client_limits_release(&transaction->worker->client_limits, transaction->share, SHARE_REQUESTS);
    body_buffer_free(transaction);
    body_methods_free(transaction);
    approval_close(transaction);
    free(transaction->charges.accounts.items);
    free(transaction->denial.detail);
    pass_free(transaction->pass);
    change_tenant(transaction, NULL);
    usage_release(transaction->usage);
    transaction->free_owner(transaction);
}

struct usage *transaction_usage(struct transaction *transaction)
{
    if (!transaction->usage)
        transaction->usage = usage_of(&transaction->worker->fairness, &transaction->caller);
    return transaction->usage;
}

void transaction_pin(struct transaction *transaction)
{
    transaction->pins++;
}

void transaction_unpin(struct transaction *transaction)
{
    if (--transaction->pins == 0 && transaction->step == AT_END)
        loop_defer(&transaction->worker->loop, &transaction->release);
}

void transaction_open(struct transaction *transaction, struct active_tenant *active,
                      const struct failure *fault)
{
    static const struct failure over_limit = {.reason = REASON_CLIENT_LIMIT,
                                              .detail = "too many requests under way"};
    struct worker_context *worker = transaction->worker;
    bool has_place = client_limits_take(&worker->client_limits, &transaction->caller,
                                        SHARE_REQUESTS, &transaction->share);

    if (!fault)
        fault = worker_store_objection(&worker->store);
    transaction->fault = has_place ? fault : &over_limit;
    transaction->client.onward = &transaction->server;
    transaction->server.onward = &transaction->client;
    transaction->started_us = clock_us();
    transaction->result.id = audit_log_next_id(worker->audit_batch.log);
    transaction->release.run = release;
    set_tenant(transaction, active);
    LIST_INSERT_HEAD(&worker->transactions, transaction, link);
}

void transaction_close(struct transaction *transaction)
{
    charge_cancel(transaction);
    loop_defer(&transaction->worker->loop, &transaction->release);
    leg_part(&transaction->server, NULL);
    leg_part(&transaction->client, NULL);
}
