/* A policy's `session`: which keys a token may set, and what each value must match. Pure. */
#pragma once

#include "policy/source_location.h"
#include "policy/wildcard.h"

/* Several files may declare one key. Its value must then suit each. */
struct session_key {
    char *name;
    struct wildcards patterns;
    bool is_needed; /* the policy refers to it */
    struct source_location place;
    char *if_unset, *if_unsuited; /* what the client is told */
};

/* Zeroed, it takes no key. */
struct session_rules {
    struct session_key *items;
    size_t count;
    char *if_undeclared;
};

/* Once all the keys are there. */
void session_rules_finish(struct session_rules *rules, const struct strings *needed);
void session_rules_free(struct session_rules *rules);

/* The first declaration of that key, or NULL. */
const struct session_key *session_rules_find(const struct session_rules *rules, struct slice name);

/* Fails if the policy refers to any key, and so cannot serve a client that has no token. */
MUST_USE bool session_rules_need_no_token(const struct session_rules *rules, struct error *error);

/* These return NULL, or why a session is refused, which borrows from the rules. The first looks
 * only at the values that are there. */
const char *session_rules_check_given(const struct session_rules *rules,
                                      const struct session_values *session);
const char *session_rules_check(const struct session_rules *rules,
                                const struct session_values *session);
