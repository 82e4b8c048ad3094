/* Finding what a project needs, from its files and its remotes. */
#pragma once

#include "project_policy/draft.h"

/* `top` is the folder of the working folder's project. No link is followed. */
void survey_project(struct policy_draft *draft, const char *top, const char *state_folder);
