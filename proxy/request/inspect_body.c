#include "request/inspect_body.h"

#include "base/print.h"
#include "request/filter_leaks.h"
#include "request/transaction.h"
#include "request/withhold.h"

static void free_secrets(struct content_request *request)
{
    search_terms_free(&request->secrets);
    strings_free(&request->placeholders);
}

static void list_secrets(struct content_request *request, const struct keyring *keyring)
{
    keyring_list_search_terms(keyring, &request->secrets);
    keyring_list_placeholders(keyring, &request->placeholders);
}

bool inspect_path_has_secret(const struct transaction *transaction)
{
    if (!content_is_scanned(&transaction->decision.listing))
        return false;

    CLEANUP(free_secrets) struct content_request request = {.head = transaction->request};

    list_secrets(&request, transaction_keyring(transaction));
    return scan_finds_in_path(&request);
}

static void report_secret(struct transaction *transaction, struct content_verdict *verdict)
{
    struct worker_context *worker = transaction->worker;

    transaction->has_reported_secret = true;
    audit_record_secret(worker->audit_batch.log, &(struct audit_secret){
                                                     .event = "detected",
                                                     .request_id = &transaction->result.id,
                                                     .detail = buf_string(&verdict->secret),
                                                 });
    if (verdict->reason != REASON_SECRET_DETECTED && worker->scan_warnings++ < SCAN_WARNINGS_MAX)
        print_line(PRINT_NOTICE, "warning: a request to %s has %s",
                   withhold_endpoint(transaction, &transaction->decision.endpoint).host.text,
                   buf_string(&verdict->secret));
}

void judging_open(struct judging *judging, struct transaction *transaction,
                  const struct content_request *content, struct content_verdict *verdict)
{
    *judging = (struct judging){
        .plan = &transaction->rules,
        .request = *content,
        .secrets = bound_secrets_retain(transaction_secrets(transaction)),
        .verdict = verdict,
    };
    if (transaction->rules.scans)
        list_secrets(&judging->request, transaction_keyring(transaction));
}

void judging_run(const struct judging *judging)
{
    content_judge(judging->plan, &judging->request, judging->verdict);
    withhold_in_verdict(judging->secrets, judging->request.body, judging->verdict);
}

void judging_free(struct judging *judging)
{
    if (!judging->plan)
        return;
    free_secrets(&judging->request);
    lookups_free(&judging->answers);
    bound_secrets_release(judging->secrets);
    *judging = (struct judging){0};
}

/* The step that asks comes later, and only for a request's own verdict. */
static bool may_go_on(const struct transaction *transaction, const struct content_verdict *verdict)
{
    return verdict->reason == REASON_NONE ||
           (verdict->reason == REASON_APPROVAL_REFUSED && verdict == &transaction->content);
}

enum step_outcome inspect_act_on(struct transaction *transaction, struct content_verdict *verdict)
{
    /* A secret may have been fetched since the first step looked at the path. */
    transaction->withholds_path |= verdict->path_has_secret;
    if (buf_len(&verdict->secret) && !transaction->has_reported_secret)
        report_secret(transaction, verdict);
    if (may_go_on(transaction, verdict))
        return STEP_DONE;

    const struct failure failure = {
        .reason = verdict->reason,
        .detail = buf_string(&verdict->detail),
        .reply_type = verdict->reply_type,
        .reply = buf_slice(&verdict->reply),
    };

    return transaction_deny_by(transaction, &failure, verdict->by.service,
                               &verdict->by.rule->label);
}

static void judge_body(struct transaction *transaction)
{
    struct judging *judging = &transaction->judging;
    struct body *content = &transaction->body.content;

    judging_run(judging);
    if (judging->verdict->lookups.count)
        return;
    if (may_go_on(transaction, judging->verdict))
        judging->leak =
            search_terms_find(&judging->secrets->guarded, buf_slice(&content->inflated));
    if (!judging->leak)
        body_free(content); /* even that takes milliseconds */
}

static enum step_outcome on_judged(struct transaction *transaction)
{
    const struct search_term *leak = transaction->judging.leak;
    enum step_outcome outcome = leak ? leaks_act_on_expanded(transaction, leak) : STEP_DONE;

    judging_free(&transaction->judging);
    if (outcome == STEP_REFUSE ||
        transaction->content.lookups.count) /* which the next step makes */
        return outcome;
    body_buffer_shrink(transaction);
    return inspect_act_on(transaction, &transaction->content);
}

/* Takes the content of `answers`, which is NULL the first time. */
static enum step_outcome inspect(struct transaction *transaction, struct forge_lookups *answers)
{
    struct judging *judging = &transaction->judging;
    struct content_request request = {.head = transaction->request};

    body_lend(&transaction->body.content, &request);
    judging_open(judging, transaction, &request, &transaction->content);
    if (answers) {
        judging->answers = *answers;
        judging->request.lookups = &judging->answers;
    }
    return pipeline_do_job(transaction, request.body.len + request.coded.len, judge_body,
                           on_judged);
}

enum step_outcome inspect_body(struct transaction *transaction)
{
    return body_buffer_is_read(transaction) ? inspect(transaction, NULL) : STEP_DONE;
}

enum step_outcome inspect_body_again(struct transaction *transaction)
{
    struct forge_lookups answers = transaction->content.lookups;

    transaction->content.lookups = (struct forge_lookups){0};
    content_verdict_free(&transaction->content);
    transaction->content = (struct content_verdict){0};
    return inspect(transaction, &answers);
}
