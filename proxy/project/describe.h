/* Changes, for a person. Every path and content may be the workload's, and is made printable. */
#pragma once

#include "project/store.h"

/* "added", "changed" or "removed". */
const char *change_verb(const struct change *change);

/* Relative to the project's top, if it is there. */
const char *change_path(const struct record *record, const struct change *change);

/* Whether it is worth a line: it is not git's housekeeping, nor a folder with changes in it. */
bool change_is_listed(const struct changes *changes, const struct change *change);

/* Whether it is listed, and is of a file that a person might read. */
bool change_has_diff(const struct changes *changes, const struct change *change);

/* Append a line. */
void describe_change(struct buf *out, const struct record *record, const struct change *change);

/* Append the hunks of a unified diff. `scratch` is a folder of keymoat's own. */
MUST_USE bool describe_hunks(struct buf *out, const char *scratch, struct slice old,
                             struct slice new);

/* Append a unified diff. Where the run's own version is not saved, the present file is taken. */
void describe_diff(struct buf *out, struct store *store, const struct record *record,
                   const struct change *change);

/* Tell the user what a run has left to be accepted, if anything. */
void describe_held(const struct record *record);
