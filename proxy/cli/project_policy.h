/* The project's keymoat.yaml and the user's defaults, as the commands meet them. */
#pragma once

#include "cli/command.h"
#include "project_policy/save.h"
#include "project_policy/trust.h"

extern const struct option_spec project_option_specs[];

/* Whether the command line calls for the two. */
bool project_policy_is_wanted(const struct arguments *arguments);

/* config_load(), with the two if they are wanted. A policy that is not trusted is offered at a
 * terminal. Otherwise a new one is left out, with a message. One that has changed is an error,
 * since going on without it would drop what the trusted version denied. */
MUST_USE struct config *project_policy_load(const struct arguments *arguments,
                                            const struct policy_options *options,
                                            struct error *error);

/* Read the policy as it is now into `present`, and append to `out` how it has changed and what it
 * grants. */
MUST_USE bool project_policy_show(const struct policy_trust *trust, struct project_files *present,
                                  struct buf *out, struct error *error);

/* Trust `shown`, and bring `trust` up to date. It is an error if the files have changed again. */
MUST_USE bool project_policy_accept(struct policy_trust *trust, const struct project_files *shown,
                                    struct error *error);

/* Ask whether to trust what has just been shown. */
bool project_policy_confirm(const struct project_files *shown);
