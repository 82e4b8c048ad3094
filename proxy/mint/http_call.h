/* One request of keymoat's own. It blocks, so it is for a child of the supervisor. It leaves as the
 * tenant's requests do, but needs no rule. A redirect is an answer like any other. */
#pragma once

#include "http/message.h"
#include "tenant/tenant.h"

struct http_call {
    const struct tenant *tenant;
    const struct route *route;
    const struct token_url *url;
    const char *content_type, *body;                 /* both NULL for a GET */
    const char *authorization, *accept, *user_agent; /* each may be NULL */
    struct http_fields more_fields;
    unsigned timeout_ms;
    bool searches_domains; /* the host's name is looked up with the system's search list */
};

struct http_call_reply {
    unsigned status;
    struct secret_text body; /* for the caller to wipe, whatever the outcome */
    time_t date;             /* the server's clock, or ours if it does not say */
};

/* Fill a zeroed `reply`. False if no whole answer came. */
MUST_USE bool http_call(const struct http_call *call, struct http_call_reply *reply,
                        struct error *error);
