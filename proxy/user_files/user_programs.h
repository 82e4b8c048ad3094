/* The programs and files that an agent's settings name: its hooks, status line and MCP servers. */
#pragma once

#include "user_files/user_folder.h"
#include "json/cjson.h"

struct user_programs {
    struct user_copy *copy;
    const struct user_folders *folders;
    const char *cwd;
    const char *real;   /* of the settings */
    const char *folder; /* in which they are outside, as they were named */
};

/* Copy the scripts in the agent's own folder that `tree` names, and its files of instructions.
 * Each command that needs something else which is out of view is changed to say so first. */
MUST_USE bool user_programs_prepare(const struct user_programs *programs, cJSON *tree);
