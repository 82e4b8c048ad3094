/* The workload's queries for records other than addresses. Those that the policy permits
 * (policy/dns_records.h) are asked outside in keymoat's own words, once that is on record, and at
 * most once a minute. The rest get no data, and are explained. */
#pragma once

#include "dns/wire.h"
#include "request/context.h"

/* Zeroed but for its first two members, it is empty. */
struct dns_relay {
    struct worker_context *worker;
    void (*on_answer)(struct dns_relay *relay); /* a query that had to wait may now be answered */
    struct hash_table lookups;
};

enum dns_relay_outcome {
    DNS_RELAY_DECLINES,
    DNS_RELAY_WAITS,
    DNS_RELAY_ANSWERS, /* `message` is for dns_reply_relay(), and valid until the next call */
};

MUST_USE enum dns_relay_outcome dns_relay_ask(struct dns_relay *relay,
                                              const struct dns_query *query, struct slice *message);

/* Tell the workload and the user why that query gets no data, unless clients expect none. */
void dns_relay_explain(const struct dns_relay *relay, const struct dns_query *query);

/* The tenants and the audit batch must have been closed, so that no lookup is under way. */
void dns_relay_close(struct dns_relay *relay);
