/* Keeping what git inside sees in step with its index, so that it takes nothing for changed or
 * deleted that is merely out of view. From a subfolder, the rest of the checkout is a read-only
 * copy (checkout_copy.h). A tracked file that is hidden, or unlike its copy, is marked
 * (checkout_marks.h). */
#pragma once

#include "files/checkout_marks.h"
#include "files/denials.h"
#include "project/file_list.h"

/* Zeroed, it has nothing to do. */
struct checkout {
    const struct project *project;
    struct checkout_copy copy; /* open only for a run in a subfolder */
    struct checkout_untrue untrue;
    struct buf commit; /* that of HEAD, when the copy was last updated */
    struct checkout_marks marks;

    /* The index as it was last read; and, until the command starts, what it held. */
    struct file_state index_state;
    struct git_index index;
    bool has_index;

    bool has_hidden; /* some tracked file is hidden */
    bool has_warned;
};

/* Call it once the repository is granted. If there can be no copy, the repository is hidden again,
 * and the user is told. */
MUST_USE bool checkout_open(struct checkout *checkout, struct view_builder *builder,
                            struct error *error);

/* Add the copy to a view that has all else, and hide in it what is denied. */
void checkout_show(struct checkout *checkout, struct view_builder *builder,
                   const struct denials *denials);

/* For the finished view. */
MUST_USE bool checkout_finish(struct checkout *checkout, const struct view *view,
                              struct error *error);

/* Call it once the snapshot is saved, whenever the git folder may have changed, and with `is_due`
 * from time to time. */
void checkout_keep_up(struct checkout *checkout, const struct view *view, const char *run_folder,
                      bool is_due);

void checkout_close(struct checkout *checkout);

static inline bool checkout_is_copied(const struct checkout *checkout)
{
    return checkout->copy.folder != NULL;
}
