/* Telling whether a workload could have written a file. Some of git's pointers lead out of the
 * project to a folder that does not point back, and following one would grant that folder. So the
 * state folder notes when each folder was first writable. The kernel stamps each change to a file,
 * and no workload can set that stamp back. */
#pragma once

#include "base/error.h"

/* Call it before a workload can write in `folder`. */
MUST_USE bool provenance_note_writable(const char *state_folder, const char *folder,
                                       struct error *error);

/* Whether the file `pointer`, and each link on the way to `target`, is older than any run that
 * could write it. `pointer` may be NULL. */
bool provenance_is_users(const char *state_folder, const char *pointer, const char *target);
