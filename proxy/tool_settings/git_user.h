/* What git inside knows of the user: their settings, and the files that those name. Each run has
 * its own copy, which the private home's .gitconfig includes at its top. */
#pragma once

#include "home/initial_files.h"
#include "tool_settings/git_inside.h"
#include "tool_settings/git_signing.h"

struct git_user {
    struct buf config, ignore, attributes;
    struct git_copies copies;
    struct git_signing signing;
    char *name, *email; /* or NULL */
};

struct git_user_request {
    const struct strings *granted;
    const struct denials *denials;
    const struct keyring *keyring;
    struct initial_files *home_files; /* a .gitconfig among them is made to include the copy too */
    bool is_for_agent;
};

/* Take back a preset's rewriting of git@HOST to HTTPS. Call it before the next. */
void git_user_keep_ssh_remotes(struct initial_files *home_files, const char *host);

MUST_USE bool git_user_read(struct git_user *user, struct view_builder *builder,
                            const struct git_user_request *request, struct error *error);

/* Bring the .gitconfig that lasts up to date. */
MUST_USE bool git_user_update_home(const struct git_user *user, const struct home *home,
                                   struct error *error);

/* Have `git gc` skip the steps that write to other worktrees' records, on which it would fail. */
void git_user_spare_worktrees(struct git_user *user);

/* Keep git from clearing the marks of project/skip_marks.h, as it would in a sparse checkout. */
void git_user_keep_skip_marks(struct git_user *user);

/* For a finished view. */
void git_user_ignore_masks(struct git_user *user, const struct view_builder *builder,
                           const struct strings *masked_copies);

void git_user_add_to_plan(const struct git_user *user, struct sandbox_plan *plan);
void git_user_free(struct git_user *user);
