/* From a masked secret in the user's settings to one that works: a credential can take it from
 * there, by the name of a variable. */
#pragma once

#include "config/load.h"
#include "user_files/config_secrets.h"
#include "user_files/user_source.h"

/* Give each credential that has only variables as its sources, none of them set, the secret that
 * the user's settings have under one of those names. Call it before the secrets are read. */
MUST_USE bool user_secrets_supply(struct config *config, const char *state_folder,
                                  struct error *error);

/* Add a notice for each secret of `file`, with the step that makes it work. */
void user_secrets_explain(const struct config_secrets *unbound, const char *file,
                          const struct variable_rules *rules, struct user_source *source);
