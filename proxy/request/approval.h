/* Holding a request until a person has answered for it.
 *
 * A question outlasts a restart of its request. If the new policy asks it in the same words, it
 * stays the same question, and an answer that has been given still counts. A no always counts. */
#pragma once

#include <sys/queue.h>

#include "base/mem.h"
#include "ipc/monitor_call.h"
#include "request/pipeline.h"

/* Part of a transaction. Zeroed, nothing has been asked. */
struct approval {
    char *question;                       /* as the supervisor is given it; or NULL */
    char *service, *rule;                 /* what asks, copied since its policy may be replaced */
    const struct approval_answer *answer; /* NULL until there is one */
    char *by;                             /* who gave it; or NULL */
    bool is_recorded;                     /* the answer has been queued for the log */
    bool went_unanswered;                 /* it stays set once the question is closed */
    struct monitor_call monitor_call;
    LIST_ENTRY(approval) link; /* in the worker's list, while the call is pending */
};

/* The step. */
MUST_USE enum step_outcome approval_await(struct transaction *transaction);

/* Withdraw any question, record an answer that has not been used, and forget both. */
void approval_close(struct transaction *transaction);

/* Add a yes for the run to a tenant's list. A gateway's clients come and go, so the oldest makes
 * room. */
void approval_remember(struct strings *approved, const char *scope, struct slice by);
