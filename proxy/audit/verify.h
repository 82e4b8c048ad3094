/* Checking logs (docs/audit-format.md) a line at a time, in constant memory. */
#pragma once

#include "audit/chain.h"
#include "audit/key.h"

/* The result of a check, from the best to the worst. */
enum audit_status {
    AUDIT_SEALED,
    AUDIT_UNSEALED,
    AUDIT_OTHER_KEY, /* consistent, but with a key other than the trusted one */
    AUDIT_UNREADABLE,
    AUDIT_ALTERED,
};

/* The word that JSON output uses for it. */
const char *audit_status_name(enum audit_status standing);

/* What was found of one chain. */
struct audit_report {
    enum audit_status standing;
    const char *file; /* the last one that was read */

    /* These are set if it is altered or unreadable. */
    struct error problem;
    uint64_t bad_line; /* in `file`, from 1; or 0 if no line is to blame */

    /* These describe the records before any problem. */
    uint64_t first_seq;      /* not 0 if the oldest files of a rotated set are absent */
    struct audit_link next;  /* `prev` is the hash of the last line */
    uint64_t unsigned_count; /* after the last signature */
    size_t torn_bytes;       /* after the last newline */
    struct audit_public_key key;
    char *run_id;
    bool has_seal;
    bool is_merged; /* `file` has other runs' records too, and its lines' order was not checked */
};

/* Set the first two members, and zero the rest. */
struct audit_verifier {
    struct audit_public_key trusted;
    struct audit_hash head; /* of a line to look for; may be empty */

    VEC(struct audit_public_key) also_trusted; /* may be added to */

    void (*on_read)(void *observer, size_t bytes); /* may be set, to follow the progress */

    /* May be set, to hear of each line that extends a chain: the hash before it, and its own. */
    void (*on_link)(void *observer, struct slice prev, const struct audit_hash *hash,
                    bool is_trusted_signature);
    void *observer;

    bool head_found;
    VEC(struct audit_report) reports;
};

/* A file that continues an earlier one's run adds to its report, and any other has a new one. A
 * file of merged logs has one for each run. A report borrows `path`. */
void audit_verify_file(struct audit_verifier *verifier, const char *path);
void audit_verifier_free(struct audit_verifier *verifier);
