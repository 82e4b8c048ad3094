/* Copying the user's files and folders for the workload, with their secrets masked. A copy is
 * named as in mirror.h. Each function passes over an original that is absent, hidden or a login,
 * and fails only if the copy cannot be written. */
#pragma once

#include "user_files/mirror.h"
#include "user_files/user_source.h"

/* What every agent is told of the sandbox. */
extern const char user_copy_note[];

struct importer {
    char *real, *path; /* of the original */
    char *name;
    unsigned depth; /* how many imports led to it */
};

struct user_copy {
    struct user_source source;
    struct mirror mirror;
    struct strings owned; /* patterns of the copies that are removed if their originals are gone */
    struct view mounts;   /* to add to the view */

    /* The instructions that have been copied, in which imports have yet to be looked for. */
    VEC(struct importer) importers;
    unsigned import_depth;

    size_t count; /* of the entries that were looked at */
    struct error *error;
};

enum user_copy_kind {
    USER_COPY_PLAIN,
    USER_COPY_INSTRUCTIONS, /* Markdown files become importers */
    USER_COPY_NOTED,        /* the same, and a file gets the note at its end */
};

/* Copy the file or folder at `path`. */
MUST_USE bool user_copy_path(struct user_copy *copy, const char *path, const char *name,
                             enum user_copy_kind kind);

/* Make a file that holds only the note. */
MUST_USE bool user_copy_note_alone(struct user_copy *copy, const char *name);

/* Whether something can be put at `inside`: the view has nothing of the host's there. */
bool user_copy_has_place(const struct user_copy *copy, const char *inside);

/* Where a copy is inside, for free(). */
MUST_USE char *user_copy_inside(const struct user_copy *copy, const char *name);

void user_copy_free(struct user_copy *copy);
