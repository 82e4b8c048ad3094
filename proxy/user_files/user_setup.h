/* `user_files`: giving the private home the user's own instructions, skills and settings. */
#pragma once

#include "files/denials.h"
#include "home/initial_files.h"

struct user_setup {
    struct initial_files in_place; /* named by their paths inside */
    struct strings variables;      /* NAME=value */
    struct strings notices;        /* what does not work inside, and the fix */
    bool has_note;
};

struct user_setup_request {
    const struct home *home;
    const struct project *project;
    const char *state_folder;
    const struct sandbox_settings *sandbox;
    const struct keyring *keyring;
    const struct initial_files *home_files;
    const struct strings *granted; /* real paths */
    const struct strings *secrets; /* paths that the workload must not see, in view or not */
    const struct denials *denials;
};

/* Call when the view has all its grants. Free `setup` whether or not this succeeds. */
MUST_USE bool user_setup_prepare(struct user_setup *setup, struct view_builder *builder,
                                 const struct user_setup_request *request, struct error *error);

void user_setup_add_to_plan(const struct user_setup *setup, struct sandbox_plan *plan);
void user_setup_free(struct user_setup *setup);
