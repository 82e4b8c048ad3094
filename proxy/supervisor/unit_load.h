/* Loading a server's units (units.h). It may wait for disks and programs, so it is done before the
 * loop starts, and after that only in a child. */
#pragma once

#include "config/named_policies.h"
#include "supervisor/units.h"

/* What the command line says of them. */
struct unit_source {
    const struct policy_options *options;
    const char *identity_folder;

    /* These are for a gateway. */
    const struct named_policies *named; /* NULL if this is not one */
    bool demands_tokens;
    const char *certificate, *key;   /* as for gateway_cert_read() */
    const char *store_password_file; /* or NULL */
};

/* Never NULL. If a tenant loads, `*tenant` is set too, for tenant_free(). */
MUST_USE struct version *unit_load(const struct unit *unit, const struct unit_source *source,
                                   struct tool_answers *answers, struct tenant **tenant);

/* Only in a child, since it changes the unit's latest version. If all that has happened is that a
 * tenant's file in --policy-dir was replaced by a copy, that version with the new stamp; else NULL.
 * Kubernetes replaces every file to change one, which must not wait for a load of all the rest. */
MUST_USE struct version *unit_restamp(const struct unit *unit);

/* Add and load all but the CA, and return the tenant that gives the server its settings. A tenant
 * that fails is left out. NULL if none loads and none can come later, or if any other unit does
 * not. */
MUST_USE struct tenant *units_load_all(struct units *units, const struct unit_source *source,
                                       struct error *error);

/* Add the CA's, once its file has been made. */
void units_watch_ca(struct units *units, const struct unit_source *source);
