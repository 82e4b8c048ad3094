/* keymoat's own writes to a project's keymoat.yaml. What is written is trusted, and a run that is
 * under way neither puts it back nor holds it. It is made from the trusted version and never from
 * what is on the disk, so a workload's change cannot come along. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Add `rule`, the text of an --allow, unless it is there. The file is made if there is none, and
 * must otherwise be trusted. No run need be under way. It waits for the disk, and for the lock on
 * the project's store. */
MUST_USE bool project_policy_save(const char *state_folder, const char *working_folder,
                                  const char *rule, struct error *error);

/* Make the file, unless there is one. */
MUST_USE bool project_policy_create(const char *state_folder, const char *working_folder,
                                    struct slice content, struct error *error);
