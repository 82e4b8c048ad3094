/* The interface between content.c and each kind of rule. */
#pragma once

#include "content/content.h"

struct rule_context {
    const struct content_request *request;
    struct content_verdict *verdict;
    const struct content_plan *plan;
    const struct applied_rule *applied; /* the one in `plan` that a refusal is to name */
    bool is_repeat;                     /* a rule of this kind has named the subject already */
    bool body_is_json;                  /* rule_context_expect_json() has already passed */

    /* For `forge`: a GraphQL request's variables, and the bytes that arguments have cost so far. */
    struct slice variables;
    size_t expanded;
    bool opens_pull_request; /* in the repository that is being judged */
};

/* Each returns whether the request passes. If not, it has refused it by one of the calls below. */
typedef bool content_judge_fn(const struct content_rule *rule, struct rule_context *context);

content_judge_fn scan_judge, git_judge, graphql_judge, mcp_judge, json_rule_judge, forge_judge;
content_judge_fn graphql_message_judge;

/* Refuses a body that has a field named as one of the service's query keys for credentials. It must
 * be a urlencoded form, or have passed rule_context_expect_json(). */
MUST_USE bool foreign_field_judge(struct rule_context *context);

/* Add to the subject: a verb, such as "push", and what the workload named. */
void rule_context_note(struct rule_context *context, const char *verb, struct slice name);

/* These return false. The first is for what the rule forbids, and the second for what it cannot be
 * sure of having understood. */
bool rule_context_forbid(struct rule_context *context, const char *format, ...) PRINTF(2, 3);
bool rule_context_doubt(struct rule_context *context, const char *fault);

/* Leave what has just been forbidden to a person, who is shown `question`, and go on judging. False
 * if that is too long to be shown whole, and the refusal then stands. */
MUST_USE bool rule_context_ask(struct rule_context *context, struct slice question);

/* Refuses unless the body is JSON that no server could take for anything else. */
MUST_USE bool rule_context_expect_json(struct rule_context *context);

/* The part of that which looks only at the Content-Type. */
MUST_USE bool rule_context_expect_json_type(struct rule_context *context);

/* Refuses if the query has this key: some frameworks let that override the body's. */
MUST_USE bool rule_context_expect_no_query_key(struct rule_context *context, struct slice key);
