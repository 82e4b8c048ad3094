/* One request or one tunnel, from its first byte to the record of its result. This is the state
 * that the steps (pipeline.h) share, and the steps that belong to no other module. */
#pragma once

#include "content/content.h"
#include "request/approval.h"
#include "request/body_buffer.h"
#include "request/body_methods.h"
#include "request/charge.h"
#include "request/context.h"
#include "request/decision.h"
#include "request/inspect_body.h"
#include "request/login_endpoint.h"
#include "request/pipeline.h"
#include "request/search_body.h"

/* Why a transaction is refused, or has failed. Zeroed, it has not. */
struct denial {
    struct failure failure;
    char *detail;                  /* owns the failure's detail */
    const struct service *service; /* the service that the log names as the cause, or NULL */
    const struct rule *rule;       /* the rule that the log names as the cause, or NULL */
};

struct transaction {
    /* An exchange or a tunnel embeds one, zeroed, and sets these. */
    enum transaction_kind kind;
    struct worker_context *worker;
    struct client_info caller;
    struct http_head *request;               /* NULL for a tunnel */
    const struct postgres_request *postgres; /* NULL for any other kind */
    struct leg client; /* paired with the client's connection, until that leaves */
    struct leg server; /* paired with the server's connection, once there is one */
    void (*free_owner)(struct transaction *transaction); /* called last, from a task */

    enum step step;

    /* What the tenant's policy makes of it. When it starts again, these are worked out anew. */
    struct active_tenant *active;              /* NULL if the client's token is not valid */
    struct active_tenant *confirmed_by;        /* a later tenant that lets it go on, or NULL */
    struct session_secrets *session_secrets;   /* under `active`; NULL if no secret depends on it */
    struct session_secrets *confirmed_secrets; /* the same under `confirmed_by` */
    struct decision decision;                  /* only the first step writes this */
    struct content_plan rules;                 /* the content rules that apply */
    struct content_verdict content;            /* what they found */
    struct judging judging;                    /* while they are at work */
    struct body_search search;
    size_t files_ready;   /* how many bindings have been looked at for a session's file */
    size_t secrets_ready; /* how many of the plan's secrets have been waited for */
    struct denial denial;

    /* What it keeps when it starts again. */
    struct body_buffer body;
    struct body_methods body_methods;
    struct approval approval;
    struct charges charges;
    struct host *pass;   /* a rule that was added for one request, and that it has taken; or NULL */
    bool withholds_path; /* the path holds a secret, and is never logged or shown */
    bool withholds_host, withholds_method;

    /* For the audit log. */
    struct audit_result result; /* its id is the request's */
    bool owes_result;           /* an `allow` has been written under that id */
    bool has_reported_secret;   /* so has a secret that `scan` found */
    uint64_t started_us;
    uint64_t response_us;    /* how long the answer's head took, if that is wanted for metrics */
    struct address upstream; /* what the result's `upstream` points to */

    const struct failure *fault; /* for the first step: what is wrong with it under any policy */
    struct share *share;         /* its place in the client's limit on requests */
    struct usage *usage;         /* NULL until transaction_usage() */
    struct job job;              /* a step's, with the two functions given to pipeline_do_job() */
    void (*work)(struct transaction *transaction);
    enum step_outcome (*then)(struct transaction *transaction);
    unsigned pins;
    struct audit_waiter audit_waiter;
    struct secret_waiter secret_waiter;
    struct login_call login;
    struct lookup_call *lookup_call; /* or NULL */
    struct task release;
    LIST_ENTRY(transaction) link;
};

static inline bool transaction_is_denied(const struct transaction *transaction)
{
    return transaction->denial.failure.reason != REASON_NONE;
}

/* Its tenant's keyring, with any secrets of its own session. It must have a tenant. */
static inline struct keyring *transaction_keyring(const struct transaction *transaction)
{
    return transaction->session_secrets ? transaction->session_secrets->keyring
                                        : transaction->active->tenant->keyring;
}

/* Those of its session under the latest tenant to have judged it; or NULL. */
static inline struct session_secrets *
transaction_session_secrets(const struct transaction *transaction)
{
    return transaction->confirmed_by ? transaction->confirmed_secrets
                                     : transaction->session_secrets;
}

/* What keeps the lease of one of that keyring's bindings fresh. */
struct secret_caches *transaction_caches(const struct transaction *transaction,
                                         const struct binding *binding);

/* Keep the reason for a refusal, and return STEP_REFUSE. The log names the decision's service and
 * rule. The failure's detail is copied, and its reply is borrowed. */
MUST_USE enum step_outcome transaction_deny(struct transaction *transaction,
                                            const struct failure *failure);

/* The same, but the log names this service and this rule. */
MUST_USE enum step_outcome transaction_deny_by(struct transaction *transaction,
                                               const struct failure *failure,
                                               const struct service *service,
                                               const struct rule *rule);

/* Note, for the result, the address that was dialled. */
void transaction_note_response(struct transaction *transaction, unsigned status);
void transaction_note_upstream(struct transaction *transaction, const struct address *address);

/* Note, for the result, that the client's or the server's connection has gone. The flags say which
 * of the two had sent all that it had to. */
void transaction_note_closed(struct transaction *transaction, enum cut_by side, bool client_ended,
                             bool server_ended);

/* Its client's usage, which it lends. */
struct usage *transaction_usage(struct transaction *transaction);

/* While it is pinned it may end, but is not freed. So a filter's job can go on reading its rules.
 */
void transaction_pin(struct transaction *transaction);
void transaction_unpin(struct transaction *transaction);

/* Steps. */

MUST_USE enum step_outcome transaction_judge(struct transaction *transaction);
MUST_USE enum step_outcome transaction_record(struct transaction *transaction);
MUST_USE enum step_outcome transaction_await_secrets(struct transaction *transaction);
void transaction_cancel_secrets(struct transaction *transaction);

/* The rest is for pipeline.c. */

/* Add it to the worker's list, under `active`. */
void transaction_open(struct transaction *transaction, struct active_tenant *active,
                      const struct failure *fault);

/* Forget what the former tenant made of it, and put it under `active`. If an `allow` is in the log,
 * that gets its result, and the transaction goes on under a new id. */
void transaction_reset(struct transaction *transaction, struct active_tenant *active);

/* What `active` would decide. The transaction does not change. */
void transaction_decide(const struct transaction *transaction, const struct active_tenant *active,
                        const struct failure *fault, struct decision *decision);

/* Remember that `active` lets it go on, so that it is not judged by that one again. */
void transaction_confirm(struct transaction *transaction, struct active_tenant *active);

/* Count the refusal, and tell the client unless its answer has begun. */
void transaction_send_refusal(struct transaction *transaction, const struct decision *decision,
                              const struct failure *failure);

/* Close both legs. A task then records the result, and frees it. */
void transaction_close(struct transaction *transaction);
