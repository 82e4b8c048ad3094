#include "request/charge.h"

#include <sys/param.h>

#include "request/transaction.h"

void charge_cancel(struct transaction *transaction)
{
    bill_free(STEAL(transaction->charges.bill));
    buf_free(&transaction->charges.unpaid);
}

static struct debit debit_for(const struct transaction *transaction, const struct service *service,
                              enum budget_kind kind)
{
    const struct client_info *caller = &transaction->caller;

    return debit_prepare(caller->policy[0] ? caller->policy
                                           : transaction->active->tenant->policy->name,
                         service, kind, caller);
}

static bool has_paid(const struct charges *charges, struct account_id id)
{
    FOR_EACH (account, charges->accounts)
        if (account_id_equal(*account, id))
            return true;
    return false;
}

void charge_remember(struct transaction *transaction)
{
    charge_cancel(transaction);
    FOR_EACH (service, transaction->decision.listing) {
        for (enum budget_kind kind = 0; kind < BUDGET_KIND_COUNT; kind++) {
            struct account_id id = debit_for(transaction, *service, kind).id;

            if ((*service)->budgets[kind].text && !has_paid(&transaction->charges, id))
                VEC_PUSH(transaction->charges.accounts, id);
        }
    }
}

/* Bills. */

static enum step_outcome refuse(struct transaction *transaction, const struct bill *bill)
{
    const struct payment *payment = &bill->payment;

    if (payment->outcome == PAYMENT_FAILED)
        return transaction_deny(transaction, FAILURE(REASON_STORE_UNAVAILABLE, payment->problem));

    const struct debit *debit = &bill->debits.items[payment->index];
    const struct budget *budget = &debit->service->budgets[debit->kind];
    struct error text;
    struct failure failure = {.reason = REASON_BUDGET, .detail = text.text};

    if (payment->outcome == PAYMENT_NO_ROOM) {
        error_set(&text,
                  "keymoat has no room to count another of this policy's budgets or clients");
    } else {
        error_set(&text, "%s: %s%s in service %s%s",
                  debit->kind == BUDGET_UPLOAD ? "upload" : "requests", budget->text,
                  budget->is_per_client ? " for each client" : "", debit->service->name,
                  payment->wait_ms == BUDGET_NEVER ? "; waiting will not help" : "");
        if (payment->wait_ms != BUDGET_NEVER)
            failure.retry_after_s = (unsigned)((payment->wait_ms + 999) / 1000);
    }
    return transaction_deny_by(transaction, &failure, debit->service, NULL);
}

static enum step_outcome outcome_of(struct transaction *transaction)
{
    struct bill *bill = transaction->charges.bill;

    if (bill->is_pending)
        return STEP_WAIT;

    enum step_outcome outcome =
        bill->payment.outcome == PAYMENT_MADE ? STEP_DONE : refuse(transaction, bill);

    if (!bill->credit)
        bill_free(STEAL(transaction->charges.bill));
    return outcome;
}

/* Takes `debits`. The credit that it asks for grows with the upload, so a long one needs few. */
static enum step_outcome pay(struct transaction *transaction, struct debits debits,
                             void (*answered)(struct bill *bill))
{
    struct charges *charges = &transaction->charges;

    if (debits.count == 0)
        return STEP_DONE;
    bill_free(charges->bill);
    charges->bill = bill_new(&transaction->worker->store);
    charges->bill->debits = debits;
    charges->bill->answered = answered;
    charges->bill->owner = transaction;
    FOR_EACH (debit, debits)
        if (debit->takes_credit)
            charges->bill->credit = MIN(MAX(charges->bytes, STORE_CREDIT_MIN), STORE_CREDIT_MAX);
    bill_pay(charges->bill);
    return outcome_of(transaction);
}

/* The step. */

static void on_step_paid(struct bill *bill)
{
    struct transaction *transaction = bill->owner;

    pipeline_resume(transaction, outcome_of(transaction));
}

/* With credit from the start, a short body of unknown length never has to wait. */
static bool wants_credit(const struct transaction *transaction)
{
    return transaction->worker->store.redis && transaction->request &&
           transaction->request->body == HTTP_BODY_STREAMED;
}

enum step_outcome charge_budgets(struct transaction *transaction)
{
    struct charges *charges = &transaction->charges;
    uint64_t known = transaction->request ? body_buffer_known_size(transaction) : 0;
    const uint64_t paid[BUDGET_KIND_COUNT] = {
        [BUDGET_REQUESTS] = 1, [BUDGET_UPLOAD] = charges->bytes};
    const uint64_t due[BUDGET_KIND_COUNT] = {
        [BUDGET_REQUESTS] = 1, [BUDGET_UPLOAD] = MAX(known, charges->bytes)};
    struct debits debits = {0};

    FOR_EACH (service, transaction->decision.listing) {
        for (enum budget_kind kind = 0; kind < BUDGET_KIND_COUNT; kind++) {
            if (!(*service)->budgets[kind].text)
                continue;

            struct debit debit = debit_for(transaction, *service, kind);

            debit.amount = due[kind] - (has_paid(charges, debit.id) ? paid[kind] : 0);
            debit.takes_credit = kind == BUDGET_UPLOAD && wants_credit(transaction);
            if (debit.amount || debit.takes_credit)
                VEC_PUSH(debits, debit);
        }
    }
    charges->bytes = due[BUDGET_UPLOAD];
    return pay(transaction, debits, on_step_paid);
}

/* An upload that is under way. */

static void on_upload_paid(struct bill *bill)
{
    struct transaction *transaction = bill->owner;
    struct charges *charges = &transaction->charges;
    AUTO_BUF struct buf data = charges->unpaid;

    charges->unpaid = (struct buf){0};
    if (outcome_of(transaction) == STEP_REFUSE) {
        pipeline_resume(transaction, STEP_REFUSE);
        return;
    }
    transaction->result.bytes_up = charges->bytes;
    charges->pass_on(transaction, buf_slice(&data));
    leg_resume(&transaction->client);
}

static enum step_outcome pay_up_to(struct transaction *transaction, uint64_t total)
{
    struct charges *charges = &transaction->charges;
    uint64_t due = total > charges->bytes ? total - charges->bytes : 0;
    struct debits debits = {0};

    charges->bytes += due;
    if (due == 0)
        return STEP_DONE;
    if (charges->bill && charges->bill->credit >= due) {
        charges->bill->credit -= due;
        return STEP_DONE;
    }
    FOR_EACH (service, transaction->decision.listing) {
        if (!(*service)->budgets[BUDGET_UPLOAD].text)
            continue;

        struct debit debit = debit_for(transaction, *service, BUDGET_UPLOAD);

        debit.amount = due;
        debit.takes_credit = true;
        VEC_PUSH(debits, debit);
    }
    return pay(transaction, debits, on_upload_paid);
}

void charge_upload(struct transaction *transaction, struct slice data, uint64_t total,
                   void (*pass_on)(struct transaction *transaction, struct slice data))
{
    enum step_outcome outcome = pay_up_to(transaction, total);

    if (outcome == STEP_DONE) {
        transaction->result.bytes_up = total;
        pass_on(transaction, data);
    } else if (outcome == STEP_WAIT) {
        buf_add(&transaction->charges.unpaid, data);
        transaction->charges.pass_on = pass_on;
    } else {
        pipeline_resume(transaction, outcome);
    }
}
