/* --ask-url: each question is posted to the operator's receiver, signed as Standard Webhooks
 * (standardwebhooks.com) has it, and the reply to that very request is the answer. A child does
 * that, and may wait for as long as a person takes. */
#pragma once

#include "tenant/tenant.h"

struct recent_post {
    uint64_t time_us;
    uint64_t tenant, client; /* hashes of their names */
};

/* Zeroed, there is none. */
struct ask_url {
    struct token_url url;
    char *key_path;
    VEC(struct recent_post) recent;
};

MUST_USE bool ask_url_parse(struct ask_url *ask_url, const char *text, struct error *error);

/* Make ask.key there unless it exists, and check it. */
MUST_USE bool ask_url_open(struct ask_url *ask_url, const char *identity_folder,
                           struct error *error);

/* Count a post of this question. False if its client or tenant has had its share of the minute. */
MUST_USE bool ask_url_admit(struct ask_url *ask_url, struct slice question, struct error *error);

/* In a child: post the question, by the `upstream` of `tenant`, and answer the monitor call. */
void ask_url_post(const struct ask_url *ask_url, const struct tenant *tenant, const char *id,
                  struct slice question, unsigned timeout_ms, int asker);

/* Append a reply's answer as MONITOR_CALL_APPROVAL is answered. False if it is none. Pure. */
MUST_USE bool ask_url_read_answer(struct slice reply, struct buf *out);

void ask_url_free(struct ask_url *ask_url);
