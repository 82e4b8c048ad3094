/* A view in the making, and the ways to take something back from what has been granted. */
#pragma once

#include "files/mask_watch.h"
#include "project/project.h"
#include "sandbox/view.h"

/* Something of the user's that the workload goes without, in a line that names the fix. */
struct omission {
    char *text;
    bool may_cause_failure;
};

struct view_builder {
    struct view view;
    struct mask_watch masks;
    char *cwd;
    const struct project *project;
    const char *state_folder;
    const char *policy_folder; /* that of the project's policy, if it is loaded; borrowed */
    char *home;                /* the user's real one, with no link in it; or NULL */
    VEC(struct omission) omissions;
};

/* Each takes `text`. The second says it at once, as the command may well succeed without it. */
void view_builder_omit(struct view_builder *builder, char *text, bool may_cause_failure);
void view_builder_warn(struct view_builder *builder, char *text);

/* Whether the absolute `path` leads to the same place of the host's inside as outside. */
bool view_builder_shows(const struct view_builder *builder, const char *path);

/* If not, the first link on the way that is missing inside, or else its end; for free(). */
MUST_USE char *view_builder_find_missing(const struct view_builder *builder, const char *path);

/* These take real paths. What an earlier run may have written, be it a link or a file of settings,
 * leads neither out of the folder that it could write, nor to a file that may be masked there. */
bool view_builder_may_choose(const struct view_builder *builder, const char *chooser,
                             const char *real);
bool view_builder_may_mask(const char *real);

/* A link on the way to a path that came with the project, or that an earlier run may have made. */
const char *view_builder_doubtful_link(const struct view_builder *builder,
                                       const struct resolved_path *resolved);

/* Each takes a path as the user gave it, and passes over one that is absent. The folders and links
 * that lead to it are held in place. Call them once all that is writable has been added. */
MUST_USE bool view_builder_protect(struct view_builder *builder, const char *path,
                                   struct error *error);
MUST_USE bool view_builder_hide(struct view_builder *builder, const char *path,
                                struct error *error);

/* Hold a folder or a link in place, and the folders above it. `path` has no link before its end. */
void view_builder_pin(struct view_builder *builder, const char *path);
void view_builder_pin_above(struct view_builder *builder,
                            const char *path); /* only those folders */

/* Mask the Unix sockets that are in view now, but for those granted for writing by name. */
void view_builder_hide_sockets(struct view_builder *builder,
                               const struct strings *folders_to_search);
