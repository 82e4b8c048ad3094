/* Reading a command line as `serve --listen` does, for the commands that only look at policies. */
#pragma once

#include "cli/command.h"
#include "config/named_policies.h"

/* --policy-dir and --secrets-dir; and --tenant and --merge. */
extern const struct option_spec folder_option_specs[], tenant_option_specs[];

/* Zeroed, it is empty. */
struct chosen_tenants {
    const struct policy_options *options;
    struct named_policies named;
    VEC(struct chosen_tenant {
        const char *name;
        const char *file; /* NULL for one of --policy-dir */
    })
    all;
    bool are_apart; /* if not, the command line is one policy, and `all` is empty */
};

/* Find the tenants, or just that of --tenant. Free `tenants` whether or not this succeeds. */
MUST_USE bool chosen_tenants_find(struct chosen_tenants *tenants, const struct arguments *arguments,
                                  struct error *error);

/* Reads no secret. */
MUST_USE struct config *chosen_tenants_load(const struct chosen_tenants *tenants,
                                            const struct chosen_tenant *tenant,
                                            struct error *error);
void chosen_tenants_free(struct chosen_tenants *tenants);
