/* An agent's file of settings: the user's, masked, and merged with what the preset needs and with
 * what was changed inside. The home's records have the user's settings as they were last merged. */
#pragma once

#include "home/initial_files.h"
#include "project/project.h"
#include "user_files/user_folder.h"
#include "json/cjson.h"

struct user_settings {
    struct user_copy *copy;
    const struct user_folders *folders;
    const struct project *project;
    const struct initial_files *home_files; /* one that is `once` gives defaults */
    const struct strings *placeholders;     /* NAME=placeholder */
    bool is_off;                            /* the user's own are not read */

    const struct variable_rules *variables;
    struct initial_files *in_place; /* gets read-only files for this run, to cover granted ones */
};

MUST_USE bool user_settings_merge(struct user_settings *settings, const struct user_folder *folder,
                                  const char *name);

/* The part of the user's file at the real `path` that the item takes, with its secrets. NULL if it
 * is damaged or is a login, and `error` then says so. */
MUST_USE cJSON *user_settings_read(const char *path, const char *name,
                                   const struct user_folder *folder, const struct project *project,
                                   struct error *error);
