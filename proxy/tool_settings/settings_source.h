/* The user's settings files, from which something is copied into the sandbox. The workload must
 * have had no say in which those are. Call these once all that is writable is in the view. */
#pragma once

#include "base/buf.h"
#include "files/view_builder.h"

enum settings_source {
    SOURCE_ABSENT,
    SOURCE_SOUND,    /* the workload can change neither it nor the way to it */
    SOURCE_HIDDEN,   /* the same, but it is masked, so it must not be copied whole */
    SOURCE_EXPOSED,  /* the workload may have chosen or changed it, and can read it anyway */
    SOURCE_DOUBTFUL, /* the workload may have chosen it, and must not see it */
};

enum settings_source settings_source_judge(const struct view_builder *builder, const char *path);

/* Whether a real path is granted by its own name. */
bool settings_source_is_granted(const struct view_builder *builder, const char *real);

/* Append a file that is granted by its name; or is writable, and will not be masked. */
MUST_USE bool settings_source_read_exposed(const struct view_builder *builder, const char *real,
                                           size_t max, struct buf *out);

/* Tell the user that a doubtful file has no effect inside. */
void settings_source_say_ignored(const char *path);

/* `name` in the folder where the user's programs keep their settings, for free(). */
MUST_USE char *settings_source_in_config(const struct view_builder *builder, const char *name);
