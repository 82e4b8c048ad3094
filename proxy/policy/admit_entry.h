/* What `admit` says: whose JWTs a gateway takes for tokens, and what it makes of their claims.
 * A claim is named as for auth/admit_claims.h. Pure. */
#pragma once

#include "base/pack.h"
#include "policy/wildcard.h"

/* Where an issuer's public keys are. Entries that have equal ones share the keys. */
struct key_source {
    char *issuer;
    char *file, *url;           /* one is NULL */
    char *ca_file, *token_file; /* for the URL; each may be NULL */
};

struct admit_entry {
    struct key_source keys;
    char *audience;
    VEC(struct admit_condition {
        char *claim;
        struct wildcards patterns;
    })
    match;
    char *policy; /* its name, or that of the claim that names it */
    bool policy_is_claim;
    char *client;           /* a claim */
    struct strings session; /* KEY=CLAIM */
};

struct admit_entries {
    struct admit_entry *items;
    size_t count;
};

bool key_source_equal(const struct key_source *a, const struct key_source *b);
void key_source_pack(struct buf *out, const struct key_source *source);
void key_source_unpack(struct unpacker *in, struct key_source *source);
void key_source_clear(struct key_source *source);

/* Whether `a` admits every JWT that `b` does, given the same keys, and as the same
 * session. Patterns count only if they are written alike. */
bool admit_entry_covers(const struct admit_entry *a, const struct admit_entry *b);

void admit_entries_pack(struct buf *out, const struct admit_entries *entries);
void admit_entries_unpack(struct unpacker *in, struct admit_entries *entries);
void admit_entries_free(struct admit_entries *entries);
