/* Trying each kernel feature that the sandbox needs, with the code that the sandbox uses. */
#pragma once

#include "base/error.h"

struct check {
    const char *name; /* NULL ends the list */
    bool is_required; /* by a run with no options */

    /* It may change the process as it likes. `note` says what was found; or the cause and the fix.
     */
    bool (*attempt)(struct error *note);
};

extern const struct check doctor_checks[];

/* Make the attempt in a child process. */
MUST_USE bool doctor_try(const struct check *check, struct error *note);

/* What a host that cannot have a sandbox can still do. */
#define DOCTOR_ALTERNATIVE                                                                \
    "to reach a gateway from here with no sandbox, use 'keymoat connect --remote URL -- " \
    "COMMAND', and have a firewall outside allow only the gateway"

/* Whether every check that is required passes. */
bool doctor_is_satisfied(void);
