/* Offering a live run's owner what was lately denied for want of a rule. An offer is a question
 * that no request waits for. A yes comes as a new rule (ORDER_ALLOW), and a no ends the offers of
 * its kind. */
#pragma once

#include "request/transaction.h"
#include "json/writer.h"

/* Does nothing unless `reason` is one that a rule would have spared it. `counted` is its line of
 * the summary, or NULL. */
void offer_make(const struct transaction *transaction, enum reason reason,
                struct counters_entry *counted);

/* Write the members that name the rules which would let it through, from narrow to wide. */
void offer_write_rules(struct json_writer *json, const struct transaction *transaction);

/* Withdraw the offers that `policy` allows by now; or if that is NULL, all. */
void offers_withdraw(struct worker_context *worker, const struct policy *policy);
