/* A log as one web page that needs nothing else. The entries go in as data, and the scripts of
 * page/ draw them. */
#pragma once

#include "audit/verify.h"
#include "base/hash_table.h"
#include "logs/entry.h"
#include "logs/signed_lines.h"

/* Zeroed, it is empty. */
struct report {
    struct buf decisions, events; /* the items of two JSON arrays */
    struct hash_table words, services;
    struct hash_table destinations;   /* each a tenant and an origin */
    struct signed_lines signed_lines; /* have it observe the verifier before any entry is taken */
};

void report_take(struct report *report, const struct entry *entry);

/* `caveat` says what the reader skipped, or is NULL. */
void report_add_page(struct buf *out, const struct report *report,
                     const struct audit_verifier *verifier, const char *caveat);
void report_free(struct report *report);
