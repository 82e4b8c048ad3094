/* Budgets: how much a service may be used, and has been. Pure: the caller passes in the time. */
#pragma once

#include "base/bounds.h"
#include "base/error.h"
#include "base/slice.h"

enum budget_kind {
    BUDGET_REQUESTS,
    BUDGET_UPLOAD, /* bytes of bodies, messages and tunnels */
    BUDGET_KIND_COUNT
};

/* Zeroed, there is no limit. */
struct budget {
    char *text; /* as it was written */
    uint64_t amount;
    uint64_t period_ms; /* 0 if nothing that is spent comes back */
    bool is_per_client;
};

/* The length of a slot of its window; 0 if it has no period. */
static inline uint64_t budget_slot_ms(const struct budget *budget)
{
    return (budget->period_ms + BUDGET_SLOTS - 1) / BUDGET_SLOTS;
}

/* Parse AMOUNT or AMOUNT/PERIOD. The caller adds the source location to the error. */
MUST_USE bool budget_parse(enum budget_kind kind, struct slice text, struct budget *budget,
                           struct error *error);

/* A sliding window. What is spent counts until its whole slot is a period old, so no span of one
 * period ever holds more than the amount. Zeroed, nothing is spent. store/script.lua does the
 * same arithmetic. */
struct spending {
    uint64_t newest; /* the number of the latest slot */
    uint64_t slots[BUDGET_SLOTS + 1];
};

#define BUDGET_NEVER UINT64_MAX

/* Milliseconds until `amount` more would fit: 0 if it does now, or BUDGET_NEVER. */
MUST_USE uint64_t spending_wait(struct spending *spending, const struct budget *budget,
                                uint64_t amount, uint64_t now_ms);

/* Record `amount` as spent. Call it only right after spending_wait() has returned 0. */
void spending_add(struct spending *spending, uint64_t amount);

/* What the slot of that number holds. It must be one of the window's. */
uint64_t spending_get(const struct spending *spending, uint64_t number);

/* Move the window to that slot, if it is later, and set what it holds. */
void spending_set(struct spending *spending, uint64_t number, uint64_t total);
