/* The lines of logs that a trusted signature covers. They are known by their hashes, because in a
 * log that was altered no member of a line, nor its place, says where it came from. */
#pragma once

#include "audit/verify.h"
#include "base/hash_table.h"
#include "logs/entry.h"

/* Zeroed, it is empty. */
struct signed_lines {
    struct hash_table table;
};

/* Learn from every file that `verifier` checks from now on. */
void signed_lines_observe(struct signed_lines *lines, struct audit_verifier *verifier);

/* Whether the entry is signed, and its result too, as part of the same chain. A line passes only
 * as often as it was verified, so a copy that was added does not. */
MUST_USE bool signed_lines_claim(struct signed_lines *lines, const struct entry *entry);
void signed_lines_free(struct signed_lines *lines);
