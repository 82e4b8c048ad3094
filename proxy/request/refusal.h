/* The words of a refusal. The client gets them, so that an agent knows what happened, and so do
 * the counters, so that a person knows what to change. */
#pragma once

#include "request/context.h"
#include "request/decision.h"

struct refusal {
    const struct failure *failure;
    const struct decision *decision;
    const struct http_head *request;      /* NULL for a connection that carried none */
    const struct session_values *session; /* the request's; or NULL */
    const char *policy;                   /* its name, if it is one of several; or NULL */
    bool withholds_path;                  /* the path holds a secret, and is not to be shown */
    bool is_live;                         /* a rule can be added with no restart */
    struct counters_entry *counted;       /* set by refusal_report(); may stay NULL */
};

/* Send the whole response. */
void refusal_send(const struct refusal *refusal, struct leg *to_client);

/* Count it, and post it where the workload can read it. False if it is a quiet one. */
bool refusal_report(struct refusal *refusal, struct worker_context *worker);

/* Append what the client is told. */
void refusal_add_explanation(struct buf *out, const struct refusal *refusal);
