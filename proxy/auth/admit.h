/* Taking JWTs for tokens, as `admit` says.
 *
 * A JWT that is admitted gets a voucher: a number that stands for its entry and for the key that
 * signed it. The session lasts only while both are in force. */
#pragma once

#include "auth/jwt_cache.h"
#include "auth/key_set.h"
#include "base/inputs.h"

/* Zeroed, it admits nobody. */
struct admit {
    struct admit_entries entries;
    struct admit_binding {
        struct key_set *set;
        VEC(uint64_t) marks; /* its own, and those of earlier entries that it covers */
    } * bindings;            /* one for each entry */
    VEC(struct key_set *) sets;
    VEC(uint64_t) vouchers; /* sorted */
    uint64_t last_mark;
    struct jwt_cache cache;
};

/* In the supervisor: read and check the files that the entries name, and pack all for a worker. */
MUST_USE bool admit_read(const struct admit_entries *entries, struct inputs *inputs,
                         struct buf *packed, struct error *error);

/* Whether what was packed has keys that are fetched from there. */
bool admit_packed_has_source(struct slice packed, const struct key_source *source);

/* In the worker: replace what `admit` held. Keys that were fetched from a URL stay. */
MUST_USE bool admit_unpack(struct admit *admit, struct slice packed);

/* Begin to fetch the keys that have a URL. Call it again after each admit_unpack(). */
void admit_start(struct admit *admit, struct key_fetcher *fetcher);

/* Call it when a fetch has changed some keys. */
void admit_update(struct admit *admit);

void admit_clear(struct admit *admit);

/* Returns NULL if the JWT is admitted, and otherwise static text that says why not. Its expiry is
 * the caller's to judge. */
MUST_USE const char *admit_verify(struct admit *admit, struct slice text, bool may_check,
                                  struct token *token, uint64_t *voucher);

/* What admit_verify() returns, unless `may_check`, in place of a public-key operation. */
extern const char admit_needs_check[];

/* What it returns while a fetch may yet bring the JWT's key. */
extern const char admit_awaits_keys[];

bool admit_vouches(const struct admit *admit, uint64_t voucher);
