/* Which entries someone wants to see. */
#pragma once

#include "logs/entry.h"
#include "policy/hosts.h"

/* Zeroed, it passes all. */
struct log_query {
    bool only_denied;
    const char *policy, *client; /* or NULL */
    uint64_t since_us;
    VEC(struct host) hosts;
};

/* A name, or `*.` and a domain. */
MUST_USE bool log_query_add_host(struct log_query *query, struct slice text, struct error *error);

/* A time before `now`, such as 10m; a local date; or an RFC 3339 time. */
MUST_USE bool log_query_set_since(struct log_query *query, struct slice text, time_t now,
                                  struct error *error);

bool log_query_passes(const struct log_query *query, const struct entry *entry);
void log_query_free(struct log_query *query);
