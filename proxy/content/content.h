/* Judging what a request says, by the content rules of every service that lists its host. Pure.
 *
 *     content_plan  ->  (body.h gathers as much as that asks for)  ->  content_judge
 *
 * The server gets the client's own bytes, and reads them with a parser that is not ours. So
 * whatever two parsers could read differently is judged under each reading, or else refused. */
#pragma once

#include "content/lookup.h"
#include "creds/scrub.h"
#include "policy/decide.h"

/* Zeroed, no rule applies. */
struct content_plan {
    struct applied_rule {
        const struct service *service;
        const struct content_rule *rule;
    } * items;
    size_t count;

    const struct session_values *session; /* whose request it is; or NULL */
    bool scans;
    bool may_refuse;       /* false if the rules only warn */
    bool needs_whole_body; /* false if the commands of a push are enough */
    bool skips_body;       /* the head is enough */
    size_t body_limit;
};

/* For a head that policy_decide() has found nothing wrong with. It borrows from the policy, and
 * `session`, which may be NULL. */
MUST_USE struct content_plan content_plan(const struct service_set *listing,
                                          const struct http_head *head,
                                          const struct session_values *session);
void content_plan_free(struct content_plan *plan);

struct content_request {
    const struct http_head *head;
    enum content_source {
        CONTENT_BODY,
        CONTENT_TEXT_MESSAGE, /* of a WebSocket. `head` then describes it as a POST of JSON */
        CONTENT_BINARY_MESSAGE,
    } kind;
    struct slice body;  /* decompressed */
    struct slice coded; /* as it was sent, if that is different */

    /* For `scan`: what to look for, and what only looks like a key. */
    struct search_terms secrets;
    struct strings placeholders;

    const struct forge_lookups
        *lookups; /* those of an earlier verdict, once they are made; or NULL */
};

/* Zeroed, it has no objection. Its text is printable. */
struct content_verdict {
    enum reason reason;
    struct buf detail;
    struct applied_rule by;

    /* If the reason is REASON_APPROVAL_REFUSED, it may pass once a person has agreed to this. */
    struct buf question;

    struct buf subject; /* the refs, operations or tools that were seen */
    size_t unnamed;     /* how many more did not fit in `subject` */

    /* A refusal in the protocol's own terms, to be sent with status 200. */
    const char *reply_type; /* or NULL */
    struct buf reply;

    struct buf secret; /* what `scan` found, and where, even if it only warns */
    bool path_has_secret;

    struct forge_lookups
        lookups; /* if there are any, it is refused only for want of their answers */

    bool may_list_tools; /* the response must be filtered by mcp_list.h */
};

void content_judge(const struct content_plan *plan, const struct content_request *request,
                   struct content_verdict *verdict);
void content_verdict_free(struct content_verdict *verdict);

/* For keeping a secret out of the log, whatever becomes of the request. */
bool content_is_scanned(const struct service_set *listing);
bool scan_finds_in_path(const struct content_request *request);
