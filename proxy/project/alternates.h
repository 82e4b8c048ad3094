/* The folders of objects that a repository borrows: gitrepository-layout(5). */
#pragma once

#include "base/mem.h"

/* Add each, as it is named, to `trusted` if no workload can have chosen it (write_history.h), and
 * otherwise to `doubtful`. */
void alternates_list(const char *state_folder, const char *repository, struct strings *trusted,
                     struct strings *doubtful);
