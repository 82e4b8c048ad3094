/* The tokens and clients that `keymoat revoke` has named. Pure: the caller passes in the time.
 *
 * An entry's name is a token's id, or POLICY~CLIENT. Entries are stored and sent as lines:
 *
 *     UNTIL NAME
 *
 * UNTIL is in seconds since 1970. A line replaces any earlier one of that name, so a time in the
 * past takes an entry back. */
#pragma once

#include "auth/client_info.h"
#include "base/hash_table.h"

#define REVOCATION_FOREVER INT64_C(253402300799) /* the end of the year 9999 */

/* Zeroed, it is empty. */
struct revocations {
    struct hash_table table;
};

struct revocation {
    struct hash_table_entry entry; /* its key is the name */
    time_t until;
    char name[];
};

struct revocation_name {
    char text[CALLER_NAME_MAX + 1 + CLIENT_NAME_MAX + 1];
};

struct revocation_name revocation_name_client(const char *policy, const char *client);
void revocation_write(struct buf *out, const char *name, time_t until);

/* False if a line is malformed. The others are applied all the same. */
MUST_USE bool revocations_apply(struct revocations *revocations, struct slice lines, time_t now);
void revocations_write(struct buf *out, const struct revocations *revocations);

/* When the entry of that name lapses, or 0 if there is none. */
time_t revocations_find(const struct revocations *revocations, const char *name);
bool revocations_cover(const struct revocations *revocations, const struct client_info *caller,
                       time_t now);

/* Look at the next `count` entries, in a circle, and drop those that have lapsed. */
void revocations_prune(struct revocations *revocations, size_t count, time_t now);
void revocations_free(struct revocations *revocations);

#define FOR_EACH_REVOCATION(each, revocations)                                           \
    for (const struct revocation *each = (const void *)(revocations).table.oldest; each; \
         each = (const void *)each->entry.newer)
