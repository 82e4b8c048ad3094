/* A policy's home files, for a workload that something else starts. Its user and its home are not
 * known here, so the files come with a script that puts them in place from inside. */
#pragma once

#include "tenant/tenant.h"

#define EXPORT_HOME_GIT_SETTINGS ".config/git/config"

/* Write into `folder`, which the workload sees as `seen`:
 *
 *     home/       the files, with their placeholders filled in, and no others
 *     gitconfig   git's settings from among them, and the system's own
 *     enter       the script, which also reads env.sh, and then runs its arguments */
MUST_USE bool export_home_write(const char *folder, const char *seen, const struct tenant *tenant,
                                struct error *error);

/* Add the variable that leads git to `gitconfig`, if the policy has settings for git. */
void export_home_list_variables(const struct tenant *tenant, const char *seen,
                                struct strings *variables);
