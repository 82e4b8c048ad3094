/* Several policies from one command line, for a gateway. Each -p file that states a `name` is a
 * policy of its own, and so is each file of --policy-dir. All the other options apply to each. */
#pragma once

#include "config/load.h"
#include "config/tenant_folder.h"

/* Zeroed, it is empty. */
struct named_policies {
    struct strings files;  /* the -p files that state a name */
    struct strings names;  /* what each of them states */
    struct strings shared; /* the other -p options */

    char *folder, *secrets_dir;    /* --policy-dir and --secrets-dir, absolute; or NULL */
    struct tenant_files in_folder; /* at the start */
};

/* Sort the -p options. It is done once: one slip in an editor would otherwise hand a tenant's
 * secrets to all the others. Free `named` whether or not this succeeds. */
MUST_USE bool named_policies_find(const struct policy_options *options,
                                  struct named_policies *named, struct error *error);

/* List --policy-dir. Either may be NULL. */
MUST_USE bool named_policies_list(struct named_policies *named, const char *folder,
                                  const char *secrets_dir, struct error *error);
void named_policies_free(struct named_policies *named);

/* Load one of the files with what is shared. `file` is NULL if there is none. The policy has a
 * name. */
MUST_USE struct config *named_policies_load(const struct named_policies *named, const char *file,
                                            const struct policy_options *options,
                                            struct error *error);

/* The same for a tenant of the folder. */
MUST_USE struct config *named_policies_load_confined(const struct named_policies *named,
                                                     const char *name,
                                                     const struct policy_options *options,
                                                     struct error *error);
