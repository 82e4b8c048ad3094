/* What a run's private home is given: the policy's home files, the user's own files and
 * safety settings, and the files of a login that serves every project. */
#pragma once

#include "files/denials.h"
#include "home/seed_changes.h"
#include "ssh/logins.h"
#include "supervisor/state.h"
#include "tool_settings/git_user.h"
#include "user_files/user_setup.h"

struct home_setup {
    struct initial_files home_files;
    struct git_user git;
    struct ssh_logins ssh;
    struct user_setup user;
    struct seed_changes seed_changes;
    struct strings variables;
    char *pnpm_store; /* from pnpm_store_provide() */
    bool has_browser, is_login;
};

/* What the plan has decided so far. */
struct home_setup_context {
    const struct strings *granted;
    const struct strings *secrets; /* paths that the workload must not see */
    const struct denials *denials;
    bool is_login;
};

/* Add what makes the user's tools behave as they do outside. Call it just before the next.
 * `checkout` is as in version_pins.h. */
void home_setup_add_tools(struct home_setup *setup, struct view_builder *builder,
                          const struct denials *denials, const char *checkout,
                          const struct supervisor *supervisor, char *const *command);

/* Call when the view has all its grants and masks, just before view_finish(). */
MUST_USE bool home_setup_prepare(struct home_setup *setup, const struct home *home,
                                 struct view_builder *builder, const struct supervisor *supervisor,
                                 const struct home_setup_context *context, struct error *error);

/* Have browsers trust the CA. Call it between the one above and the one below. */
void home_setup_add_roots(struct home_setup *setup, struct slice nss_database);

void home_setup_add_to_plan(const struct home_setup *setup, struct sandbox_plan *plan);

/* Call once the workload has ended, and before `home` is freed. */
void home_setup_free(struct home_setup *setup, const struct home *home);
