/* Whose request a record is about. */
#pragma once

#include "base/slice.h"

/* What the names of members start with. */
#define AUDIT_SESSION_PREFIX "session."
#define AUDIT_LABEL_PREFIX   "label."

/* Any of it may be empty. */
struct audit_caller {
    const char *policy, *client, *token, *peer;
    struct slice session; /* KEY=VALUE and a newline, for each */
};
