/* Having git write files into the copy of a checkout. */
#pragma once

#include "files/checkout_copy.h"

/* An item that is in conflict, or whose object is missing, is passed over. The workload may have
 * put links or alternates among the objects, so git can read only what `view` grants. */
MUST_USE bool checkout_git_write(const struct checkout_copy *copy,
                                 const struct git_index_items *items, const struct view *view,
                                 struct error *error);

/* Add, sorted, the names for which `index` is not as `commit`. That is empty before the first. */
MUST_USE bool checkout_git_list_staged(const struct checkout_copy *copy,
                                       const struct git_index *index, const char *commit,
                                       const struct view *view, struct strings *names,
                                       struct error *error);
