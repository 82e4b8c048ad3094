/* Lines of merged logs that have come before the line that they follow. A record's time may be
 * slightly out of its chain's order, so sorting by time does that. */
#pragma once

#include "audit/chain.h"
#include "base/hash_table.h"

struct early_line {
    struct hash_table_entry link;
    struct audit_hash prev;
    uint64_t number; /* in its file */
    struct slice text;
};

/* Zeroed, it is empty. */
struct early_lines {
    struct hash_table table;
    size_t bytes;
};

/* False if `prev` is no hash, another line waits for the same, or LOGS_EARLY_MAX is reached. */
MUST_USE bool early_lines_add(struct early_lines *lines, struct slice prev, struct slice text,
                              uint64_t number);

/* Take out the line that follows `head`, or with NULL the oldest. For free(); NULL if none. */
MUST_USE struct early_line *early_lines_take(struct early_lines *lines,
                                             const struct audit_hash *head);
void early_lines_free(struct early_lines *lines);
