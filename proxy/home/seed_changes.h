/* Making `npm config set` and its kin last, although each run has its own seeded files.
 *
 * A run's copy of a package tool's file is the home's lasting file, with the seed's settings over
 * it. When the run ends, what it has changed in the other settings is made in the lasting file. The
 * copies are kept among the home's records meanwhile, so a later start can do that after a kill. */
#pragma once

#include "home/initial_files.h"

struct seed_changes {
    char *folder; /* this run's; or NULL */
    int lock;     /* on that folder, until the run ends */
};

/* Finish for runs that were killed. Call it before any lasting file is read. */
void seed_changes_recover(const struct home *home);

/* Add the lasting settings to the files, whose links have been written. */
MUST_USE bool seed_changes_begin(struct seed_changes *changes, struct initial_files *home_files,
                                 const struct home *home, struct view *view, struct error *error);

/* Call it once the workload has ended. */
void seed_changes_end(struct seed_changes *changes, const struct home *home);
