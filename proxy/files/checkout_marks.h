/* Choosing which tracked files are marked (project/skip_marks.h): those that are hidden, and those
 * that are unlike their copies. git outside overlooks a marked file too. So one of the second kind
 * that the user has changed has no mark, and a copy that cannot be read, on which `git add -A`
 * inside fails. */
#pragma once

#include "files/checkout_copy.h"

/* Zeroed, it has none. */
struct checkout_marks {
    struct strings own; /* the names that this run has marked, sorted */
    uint64_t
        stamp; /* of the user's files that are unlike their copies, when they were last judged */
};

/* Whether one of those files has changed since. */
bool checkout_marks_are_stale(const struct checkout_marks *marks, const struct project *project,
                              const struct strings *unlike);

struct checkout_marks_request {
    const struct project *project;
    const struct checkout_copy *copy;
    const struct strings *unlike;
    const struct git_index *index;
    const struct view *view;
    const char *run_folder;
};

MUST_USE bool checkout_marks_update(struct checkout_marks *marks,
                                    const struct checkout_marks_request *request,
                                    struct error *error);
