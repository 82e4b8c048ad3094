#include "store/bill.h"

#include <inttypes.h>

struct refund {
    struct redis_call call;
    struct worker_store *store;
    struct debits debits;
};

static void add_account(struct buf *request, const struct debit *debit)
{
    buf_format(request, "\n%" PRIx32 " %" PRIx64, debit->id.tenant, debit->id.key);
}

/* Read "SLOT TOTAL" for each debit, and keep a copy in case the store loses them. */
static bool take_totals(struct worker_store *store, struct debits *debits, struct slice text)
{
    FOR_EACH (debit, *debits)
        if (!redis_take_number(&text, &debit->slot) || !redis_take_number(&text, &debit->total))
            return false;
    worker_store_copy(store, debits);
    return true;
}

/* Giving back credit. If that fails, it stays spent. */

static void on_refunded(struct redis_call *call, const struct redis_reply *reply,
                        UNUSED const char *problem)
{
    struct refund *refund = CONTAINER_OF(call, struct refund, call);

    if (reply && reply->epoch == refund->store->epoch) {
        worker_store_note_reply(refund->store, reply);
        take_totals(refund->store, &refund->debits, reply->text);
    }
    free(refund->debits.items);
    free(refund);
}

static void give_back(struct bill *bill)
{
    if (!bill->credit)
        return;

    struct refund *refund = NEW(struct refund);
    AUTO_BUF struct buf request = {0};

    *refund = (struct refund){.call.answered = on_refunded, .store = bill->store};
    buf_format(&request, "refund %" PRIu64, bill->credit);
    bill->credit = 0;
    FOR_EACH (debit, bill->debits) {
        if (debit->takes_credit) {
            VEC_PUSH(refund->debits, *debit);
            add_account(&request, debit);
            buf_format(&request, " %" PRIu64, debit->slot);
        }
    }

    const char *problem = worker_store_run(bill->store, &refund->call, buf_slice(&request));

    if (problem)
        on_refunded(&refund->call, NULL, problem);
}

/* Paying in a store. */

static unsigned elapsed_ms(const struct bill *bill)
{
    return (unsigned)((clock_us() - bill->began_us) / 1000);
}

static bool take_payment(struct bill *bill, struct slice text)
{
    struct slice verdict;
    uint64_t first, second;

    if (!slice_split(&text, ' ', &verdict) || !redis_take_number(&text, &first) ||
        !redis_take_number(&text, &second))
        return false;
    if (!slice_equal(verdict, S("paid"))) {
        bill->payment = (struct payment){
            .outcome = slice_equal(verdict, S("over")) ? PAYMENT_OVER : PAYMENT_NO_ROOM,
            .index = first,
            .wait_ms = second ? second : BUDGET_NEVER,
        };
        return first < bill->debits.count;
    }
    if (!take_totals(bill->store, &bill->debits, text))
        return false;

    unsigned elapsed = elapsed_ms(bill);

    bill->payment = (struct payment){.outcome = PAYMENT_MADE};
    bill->credit = first;
    if (bill->credit)
        timer_start(&bill->timer, second > elapsed ? (unsigned)second - elapsed : 0);
    return true;
}

static void on_reply(struct redis_call *call, const struct redis_reply *reply, const char *problem)
{
    struct bill *bill = CONTAINER_OF(call, struct bill, call);

    bill->is_pending = false;
    if (reply) {
        worker_store_note_reply(bill->store, reply);
        if (reply->is_closed)
            problem = STORE_CLOSED;
        else if (!take_payment(bill, reply->text))
            problem = REDIS_GARBLED;
    }
    if (problem)
        bill->payment = (struct payment){PAYMENT_FAILED, .problem = problem};
    bill->answered(bill);
}

static void pay_store(struct bill *bill, uint64_t credit)
{
    AUTO_BUF struct buf request = {0};

    buf_format(&request, "charge %d %" PRIu64 " %d", BUDGET_ACCOUNTS_MAX, credit, STORE_CREDIT_MS);
    FOR_EACH (debit, bill->debits) {
        add_account(&request, debit);
        buf_format(&request, " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d",
                   debit->budget.amount, budget_slot_ms(&debit->budget), debit->amount,
                   debit->keep_ms, debit->takes_credit);
    }
    bill->call.answered = on_reply;
    bill->payment.problem = worker_store_run(bill->store, &bill->call, buf_slice(&request));
    bill->is_pending = !bill->payment.problem;
}

/* Paying in the table. */

#define TABLE_IS_SLOW \
    "the state folder's disk is too slow, or another keymoat keeps its budgets locked"

static void charge_table(struct disk_job *job)
{
    struct bill *bill = CONTAINER_OF(job, struct bill, job);

    if (!bill->is_abandoned)
        bill->job_payment = budget_table_charge(&bill->store->table, &bill->debits);
}

static void answer(struct bill *bill, struct payment payment)
{
    event_del(&bill->timer);
    bill->is_pending = false;
    bill->payment = payment;
    bill->answered(bill);
}

static bool on_table_charged(struct disk_job *job, UNUSED struct error *error)
{
    struct bill *bill = CONTAINER_OF(job, struct bill, job);

    if (bill->is_pending || bill->is_abandoned)
        answer(bill, bill->job_payment);
    return true;
}

static void pay_on_disk(struct bill *bill)
{
    bill->job = (struct disk_job){.work = charge_table, .done = on_table_charged};
    bill->payment = (struct payment){PAYMENT_FAILED, .problem = TABLE_IS_SLOW};
    bill->is_pending = worker_store_submit(bill->store, &bill->job);
    if (bill->is_pending)
        timer_start(&bill->timer, STORE_ANSWER_MS);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct bill *bill = argument;

    if (bill->store->redis)
        give_back(bill);
    else
        answer(bill, bill->payment);
}

struct bill *bill_new(struct worker_store *store)
{
    struct bill *bill = NEW(struct bill);

    bill->store = store;
    evtimer_assign(&bill->timer, store->loop->events, on_timer, bill);
    return bill;
}

void bill_pay(struct bill *bill)
{
    uint64_t wanted = bill->credit;

    bill->credit = 0;
    bill->began_us = clock_us();
    if (bill->store->redis)
        pay_store(bill, wanted);
    else if (bill->store->disk.is_open)
        pay_on_disk(bill);
    else
        bill->payment = budget_table_charge(&bill->store->table, &bill->debits);
}

void bill_free(struct bill *bill)
{
    if (!bill)
        return;
    event_del(&bill->timer);
    if (bill->is_pending || bill->job.is_pending) {
        bill->is_abandoned = true;
        bill->answered = bill_free;
        return;
    }
    give_back(bill);
    free(bill->debits.items);
    free(bill);
}
