/* What is being scored: all that `keymoat run` would have been given, but the command. */
#pragma once

#include "policy/policy.h"
#include "policy/sandbox_settings.h"

struct setup {
    const struct policy *policy;
    const struct sandbox_settings *sandbox;
    struct resource_limits limits;
    const struct strings *published;
    const char *audit_path; /* or NULL */
    const char *home;       /* or NULL */
    bool best_effort, no_snapshot, clipboard, is_live;
};
