/* What each client, each tenant and the whole worker is using of the three things that they compete
 * for: memory for bodies (reservation.h), threads (job.h) and the loop's time (pace.h). */
#pragma once

#include "auth/client_info.h"
#include "base/hash_table.h"
#include "net/loop.h"

enum usage_level {
    USAGE_OF_WORKER,
    USAGE_OF_TENANT,
    USAGE_OF_CLIENT,
};

/* A client's or a tenant's exists only while something refers to it. */
struct usage {
    struct fairness *fairness;
    struct usage *parent; /* a client's tenant's, and a tenant's worker's */
    enum usage_level level;
    bool is_alone;   /* its worker cannot tell clients apart, so it has nobody to share with */
    uint64_t served; /* its place in the order in which all were last given something */

    size_t reserved, spare; /* the second is a part of the first */
    uint64_t seen_in;       /* the latest search of the waiting reservations to have met it */
    unsigned jobs;          /* that are running */

    /* These four are a tenant's. */
    uint64_t spent_us;       /* in this turn of the loop */
    uint64_t spent_until_us; /* when the last of that ended */
    TAILQ_HEAD(, pace) paused;
    bool is_paced;

    struct hash_table_entry entry;
    size_t users;
    char name[sizeof(struct client_key)];
};

/* Zeroed, nothing is in use. */
struct usages {
    struct usage total;
    struct hash_table by_name;
};

/* The usage of this caller's client, for usage_release(). */
MUST_USE struct usage *usage_of(struct fairness *fairness, const struct client_info *caller);
struct usage *usage_retain(struct usage *usage);
void usage_release(struct usage *usage); /* which may be NULL */

/* Tenants are served in turn, and so are the clients of each. Both of these take clients'. */
void usage_note_served(struct usage *client);
bool usage_is_before(const struct usage *client, const struct usage *other);
