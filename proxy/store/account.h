/* An account is what has been spent of one budget: by a policy's clients together, or by one of
 * them. It goes by names, so that a reload resets nothing, and every replica finds the same one. */
#pragma once

#include "auth/client_info.h"
#include "policy/policy.h"

/* Hashes of those names. No choice of names gives one tenant the id of another's account. */
struct account_id {
    uint64_t key; /* never 0 */
    uint32_t tenant;
};

static inline bool account_id_equal(struct account_id a, struct account_id b)
{
    return a.key == b.key && a.tenant == b.tenant;
}

/* What one account is asked for. */
struct debit {
    struct account_id id;
    struct budget budget; /* without its text */
    uint64_t amount;
    uint64_t keep_ms;  /* for so long from now, at least, the account must not lapse */
    bool takes_credit; /* see store/bill.h */
    uint64_t slot;     /* in which a store has put the amount */
    uint64_t total;    /* that the slot then held */

    /* Whose budget it is, for the caller's use. */
    const struct service *service;
    enum budget_kind kind;
};

struct debits {
    struct debit *items;
    size_t count;
};

/* One of no amount, for the service's budget of that kind. */
struct debit debit_prepare(const char *policy_name, const struct service *service,
                           enum budget_kind kind, const struct client_info *caller);

/* All of a bill's debits are paid, or none. */
struct payment {
    enum {
        PAYMENT_FAILED, /* the accounts are out of reach */
        PAYMENT_MADE,
        PAYMENT_OVER,    /* a budget cannot afford its debit */
        PAYMENT_NO_ROOM, /* the tenant can have no more accounts */
    } outcome;
    size_t index;        /* of the debit that is over, or has no room */
    uint64_t wait_ms;    /* until it would fit, or BUDGET_NEVER */
    const char *problem; /* why it failed; valid until the loop goes on */
};
