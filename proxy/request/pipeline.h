/* The steps that every request and every tunnel goes through. The table of them is in pipeline.c.
 *
 * A step is a function that returns done, wait or refuse. One that waits gives its outcome later,
 * by pipeline_resume(). */
#pragma once

#include "base/failure.h"

struct transaction;
struct worker_context;

enum step_outcome {
    STEP_DONE,
    STEP_WAIT,
    STEP_REFUSE,  /* for the reason that was given to transaction_deny() */
    STEP_RESTART, /* from the first step, after transaction_reset() */
};

/* The rows of the table, in order. A transaction's row is the only record of how far it has come.
 */
enum step {
    AT_JUDGE,
    AT_BUFFER,
    AT_METHODS,
    AT_INSPECT,
    AT_LOOK_UP,
    AT_APPROVE,
    AT_CHARGE,
    AT_DISCARD,
    AT_RECORD,
    AT_SECRETS,
    AT_SEARCH,
    AT_CONNECT,
    AT_DIAL,
    AT_INJECT,
    AT_LOGIN_ENDPOINT,
    AT_POSTGRES_LOGIN,
    AT_RELAY,
    AT_END,
};

/* What a transaction carries, which decides the steps that apply to it. */
enum transaction_kind {
    KIND_HTTP = 1 << 0,
    KIND_LOGIN = 1 << 1, /* an HTTP request to a login's token endpoint */
    KIND_TUNNEL = 1 << 2,
    KIND_POSTGRES = 1 << 3, /* a tunnel in which keymoat logs in first, or cancels a query */
};

/* Run the first steps. With a `fault`, whose text is static, it is refused for that. */
void pipeline_begin(struct transaction *transaction, const struct failure *fault);

/* Give the outcome of the step that is waiting. STEP_WAIT does nothing. */
void pipeline_resume(struct transaction *transaction, enum step_outcome outcome);

/* For a step with work to do on the whole body: do `work` as a job (job.h), and go on with `then`.
 * While a thread is at work the transaction stands still, and is refused or started again only
 * afterwards. */
MUST_USE enum step_outcome
pipeline_do_job(struct transaction *transaction, size_t size,
                void (*work)(struct transaction *transaction),
                enum step_outcome (*then)(struct transaction *transaction));

/* Refuse it, at whichever step it is. If it has been refused already, that refusal stands. */
void pipeline_refuse(struct transaction *transaction, const struct failure *failure);

/* The client or the server has left. A request that is not in the log yet is still put there. */
void pipeline_abort(struct transaction *transaction);

/* The server has dropped a request that may be sent again: go back for another connection. */
void pipeline_retry(struct transaction *transaction);

/* Call this after any change to a tenant, or to whose tokens are valid. It must not be called from
 * beneath a step or a leg's op. */
void transactions_recheck(struct worker_context *worker);

/* Likewise after a rule has been added: judge again what --ask is holding. */
void transactions_judge_unlisted(struct worker_context *worker);
