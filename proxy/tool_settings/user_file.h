/* The user's settings files, from which something is copied into the sandbox. The workload must
 * have had no say in which those are. Call these once all that is writable is in the view. */
#pragma once

#include "base/buf.h"
#include "files/view_builder.h"

enum user_file {
    USER_FILE_ABSENT,
    USER_FILE_SOUND,    /* the workload can change neither it nor the way to it */
    USER_FILE_HIDDEN,   /* the same, but it is masked, so it must not be copied whole */
    USER_FILE_EXPOSED,  /* the workload may have chosen or changed it, and can read it anyway */
    USER_FILE_DOUBTFUL, /* the workload may have chosen it, and must not see it */
};

enum user_file user_file_judge(const struct view_builder *builder, const char *path);

/* Whether a real path is granted by its own name. */
bool user_file_is_granted(const struct view_builder *builder, const char *real);

/* Append a file that is granted by its name; or is writable, and will not be masked. */
MUST_USE bool user_file_read_exposed(const struct view_builder *builder, const char *real,
                                     size_t max, struct buf *out);

/* Tell the user that a doubtful file has no effect inside. */
void user_file_say_ignored(const char *path);

/* `name` in the folder where the user's programs keep their settings, for free(). */
MUST_USE char *user_file_in_config(const struct view_builder *builder, const char *name);
