/* Adding an --allow to a live run, and to its project's policy. */
#pragma once

#include "cli/live_run.h"

/* It is in force when this returns. */
MUST_USE bool allow_in_run(const char *state, const char *run_id, const char *rule, bool is_once,
                           struct error *error);

/* For a rule that is in force in that run. */
MUST_USE bool allow_save_for_run(const char *state, const char *run_id, const char *rule,
                                 struct error *error);
