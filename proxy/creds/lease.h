/* What a credential puts into requests, for as long as it is good. */
#pragma once

#include <time.h>

#include "creds/source.h"

/* Zeroed, it is empty. */
struct lease {
    struct secret *secret;
    struct secret *key_id, *session_token; /* set if the secret signs and is not sent; or NULL */
    uint64_t lifetime_ms;                  /* from when it was made; 0 if it has no known end */
    unsigned watch; /* that of a session's folder, a change to which ends it too; or 0 */
};

void lease_clear(struct lease *lease);
#define AUTO_LEASE CLEANUP(lease_clear)

/* Fill an empty lease with the other's secrets, and nothing else. */
void lease_copy(struct lease *lease, const struct lease *other);

bool lease_has_same_secret(const struct lease *a, const struct lease *b);

/* Shorten it to `milliseconds`, unless that is 0. */
void lease_limit(struct lease *lease, uint64_t milliseconds);

/* Shorten it to the expiry that a JSON object states, under any of the usual names. Dates are
 * compared with `now`. Fails if the expiry is past, or cannot be read. */
MUST_USE bool lease_read_expiry(struct lease *lease, const cJSON *object, time_t now,
                                const char *origin, struct error *error);

/* From a helper's output: a bare token, or JSON with a token and perhaps an expiry. */
MUST_USE bool lease_read_output(struct lease *lease, const struct source_reading *output,
                                struct error *error);

/* For the way from the supervisor to a worker. */
void lease_pack(const struct lease *lease, struct secret_text *out);
MUST_USE bool lease_unpack(struct lease *lease, struct slice packed);
