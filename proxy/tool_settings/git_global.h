/* The user's global git configuration, as git outside reads it in the working folder. */
#pragma once

#include "files/view_builder.h"

struct git_global {
    struct git_entry {
        char *key;
        char *value;       /* NULL for a key that stands alone */
        char *file;        /* the real path of the one that has it */
        bool is_sound;     /* the workload cannot have written it */
        bool is_hidden;    /* the workload may not see its file */
        bool is_by_remote; /* its file is included because of a remote of the repository's */
    } * items;
    size_t count;
    bool is_broken; /* git refuses it */
};

/* git is started only if the user has a configuration. What the workload may have chosen and
 * cannot see is left out. */
void git_global_read(struct git_global *global, const struct view_builder *builder);

/* The last entry for `key`, or NULL. */
const struct git_entry *git_global_find(const struct git_global *global, const char *key);

/* That entry's value; or NULL if there is none, or it is empty. */
const char *git_global_value(const struct git_global *global, const char *key);

/* `value` with a leading ~/ expanded, for free(). */
MUST_USE char *git_global_path(const struct view_builder *builder, const char *value);

/* Whether the workload cannot have made `entry` name `path`, or may read that anyway. */
bool git_global_may_name(const struct view_builder *builder, const struct git_entry *entry,
                         const char *path);

void git_global_free(struct git_global *global);
