/* Paying several debits at once, in the table or in a store.
 *
 * A store is far away, so a bill may also reserve *credit*: more than is due yet, which the owner
 * spends with no further call. What it has not spent goes back when the credit's time is up, or the
 * bill is freed. So a budget is never exceeded, and is exact again once that has happened. */
#pragma once

#include <stdatomic.h>

#include "store/worker_store.h"

struct bill {
    /* The owner sets these. */
    struct debits debits;
    uint64_t credit; /* what it would like; once paid, what is left, which the owner lowers */
    void (*answered)(struct bill *bill);
    void *owner;

    struct payment payment;
    bool is_pending;

    /* For bill.c. */
    struct worker_store *store;
    struct redis_call call;
    struct disk_job job;
    struct payment job_payment;
    atomic_bool is_abandoned; /* it is freed once it has been answered */
    struct event timer;
    uint64_t began_us;
};

MUST_USE struct bill *bill_new(struct worker_store *store);

/* Unless it is pending after this, `payment` is set. Otherwise `answered` follows, from the loop.
 */
void bill_pay(struct bill *bill);

/* At any time. One that is pending may still be paid. */
void bill_free(struct bill *bill);
