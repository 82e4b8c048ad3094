/* The revocations in a store, for a command. These wait for the store, and are otherwise like their
 * namesakes in revocation_file.h. */
#pragma once

#include "store/revocation_file.h"
#include "store/settings.h"

/* The error says whether the entry may have been stored all the same. */
MUST_USE bool revocation_client_put(const struct store_settings *settings, const char *name,
                                    time_t until, struct revocation_change *change,
                                    struct error *error);

MUST_USE bool revocation_client_read(const struct store_settings *settings,
                                     struct revocations *revocations, struct error *error);
