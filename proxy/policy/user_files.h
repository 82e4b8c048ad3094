/* What a policy says of the user's own files that the private home is to have. */
#pragma once

#include "base/mem.h"
#include "policy/source_location.h"

/* The names are relative to `folder`, and may have wildcards in their last part. */
struct user_files {
    char *folder;            /* relative to the home; NULL for the home itself */
    struct strings moved_by; /* VARIABLE or VARIABLE/path: where the folder is, if that is set */

    struct strings copy;
    struct strings instructions; /* copied with what they import, and with keymoat's note */
    struct strings above;        /* looked for in each folder above the working one */

    struct strings settings; /* JSON or TOML, merged with what the workload has changed */
    struct strings only, omit, by_project; /* keys of those, with dots between their parts */
    char *set;                             /* settings that hold whatever the user's say; or NULL */
    struct strings implied; /* pairs: a key, and defaults for settings that have it */

    struct source_location place;
};
