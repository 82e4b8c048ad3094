/* What git's settings can do, by their keys as `git config --list` prints them. Pure. */
#pragma once

#include "base/buf.h"

/* Each kind includes those after it. */
enum git_keys {
    GIT_KEYS_ALL,
    GIT_KEYS_INERT,   /* known to run no program: they may stay in a repository that a run made */
    GIT_KEYS_CARRIED, /* nor do they name a place or a person: they reach the user's own repository
                       */
};

/* `patterns` are for fnmatch(), with spaces between them. */
bool git_key_is_in(const char *patterns, const char *key);

/* As git reads a boolean. */
bool git_value_is_true(const char *value);

/* The narrowest kind that a setting is of. */
enum git_keys git_key_kind(const char *key, struct slice value);

/* Append `value` without any token in it. False if the whole setting must go. */
MUST_USE bool git_value_without_secret(struct buf *out, const char *key, struct slice value);
