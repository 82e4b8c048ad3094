/* With no store, revocations are in the state folder. The file's first line is a random number, its
 * epoch, and the rest are entries (auth/revocations.h). It is only added to, so that a gateway need
 * read only what is new. When most of it has lapsed, a file with a new epoch takes its place. */
#pragma once

#include "auth/revocations.h"
#include "base/error.h"

#define REVOCATION_FILE "revocations"

/* When an entry was to lapse before a change, and when it is to now; 0 for no entry. */
struct revocation_change {
    time_t before, after;
};

/* Durably. An `until` of 0 takes the entry back, and any other never shortens it. */
MUST_USE bool revocation_file_put(const char *state_folder, const char *name, time_t until,
                                  struct revocation_change *change, struct error *error);

MUST_USE bool revocation_file_read(const char *state_folder, struct revocations *revocations,
                                   struct error *error);

/* For the supervisor: answer a worker's "EPOCH CURSOR\n" with "EPOCH CURSOR HAS_MORE\n" and the
 * entries that follow that cursor. If the epoch is another, they are from the file's start. */
MUST_USE bool revocation_file_answer(const char *state_folder, struct slice question,
                                     struct buf *answer, struct error *error);

#define REVOCATIONS_FULL                                                                   \
    "there are " TEXT_OF(REVOCATIONS_MAX) " entries, which is the limit: take some back, " \
                                          "or replace the key that signs tokens"
