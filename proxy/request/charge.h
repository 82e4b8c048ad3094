/* Charging a transaction to the budgets of the services that list its host. */
#pragma once

#include "request/pipeline.h"
#include "store/bill.h"

/* What a transaction has paid. */
struct charges {
    uint64_t bytes;                  /* of its upload */
    VEC(struct account_id) accounts; /* that it paid before it started again */
    struct bill *bill;               /* the latest, while it is pending or has credit; or NULL */

    /* Part of the upload that waits for that bill, and where it then goes. */
    struct buf unpaid;
    void (*pass_on)(struct transaction *transaction, struct slice data);
};

/* The step. It pays for one request, and for as much of the body as is known, so that no part of a
 * body that is too long is sent. */
MUST_USE enum step_outcome charge_budgets(struct transaction *transaction);

/* `data` brings the upload to `total` bytes. Pay for it, count it in the result, and then give it
 * to `pass_on`: now, or later if charge_is_waiting(). If it cannot be paid for, the transaction is
 * refused. */
void charge_upload(struct transaction *transaction, struct slice data, uint64_t total,
                   void (*pass_on)(struct transaction *transaction, struct slice data));

/* While it is, the client may send nothing more. Its leg is resumed afterwards. */
static inline bool charge_is_waiting(const struct charges *charges)
{
    return buf_len(&charges->unpaid) != 0;
}

/* Stop any wait, and give back any credit. */
void charge_cancel(struct transaction *transaction);

/* It is about to start again: note which budgets it has paid, so that none is charged twice. */
void charge_remember(struct transaction *transaction);
