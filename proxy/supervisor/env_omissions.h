/* Naming the user's variables that the workload lacks, or that lead to files which it lacks. Each
 * `variable` is NAME=value. No value is told but a path. */
#pragma once

#include "base/buf.h"
#include "files/view_builder.h"
#include "redact/variables.h"

struct env_omissions {
    struct view_builder *builder;
    struct buf consequential, secret; /* names, with commas between them */
};

void env_omissions_add_removed(struct env_omissions *omissions, const char *variable,
                               enum variables_mode mode);
void env_omissions_add_passed(struct env_omissions *omissions, const char *variable);

/* A search path without the entries that are out of view, for free(); NULL if none is left. */
MUST_USE char *env_omissions_narrow(struct env_omissions *omissions, const char *variable);

/* Tell of the removed ones, and free what `omissions` holds. */
void env_omissions_finish(struct env_omissions *omissions);
