/* The user's global git settings, as git inside is to have them. Left out are credentials, and what
 * would lead round the proxy. The files that settings name are brought along, and a command that
 * cannot work inside is replaced by one that fails and says why. */
#pragma once

#include "creds/keyring.h"
#include "files/denials.h"
#include "tool_settings/git_global.h"

/* Copies of files, for SANDBOX_FOLDER. */
struct git_copies {
    struct git_copy {
        char *path;
        struct buf text;
    } * items;
    size_t count;
};

struct git_inside {
    const struct git_global *global;
    const struct keyring *keyring;
    const struct denials *denials;
    struct slice preset_config; /* what the policy gives git */

    /* These are added to. */
    struct view_builder *builder;
    struct buf *config;
    struct git_copies *copies;
};

void git_inside_settings(const struct git_inside *carry);

/* Append the file that `entry` names, or if that is NULL the one at `usual`. Where no copy may be
 * made, return its path, for free(): git inside then reads it only if it is in view. */
MUST_USE char *git_inside_file(struct buf *out, const struct view_builder *builder,
                               const struct git_entry *entry, const char *usual);

void git_copies_free(struct git_copies *copies);
