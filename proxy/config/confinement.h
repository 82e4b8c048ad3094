/* What holds a tenant of --policy-dir to its own secrets and to public addresses. Its file, and the
 * presets that only it asks for, are confined documents. All the others are the operator's.
 *
 *   - Its file may use only the keys that have KEY_TENANT (schema.h).
 *   - Its credentials come only from files below its own folder of secrets.
 *   - It may add restrictions to a service of the operator's, but never lead that service's secret
 *     or route anywhere new. */
#pragma once

#include "config/schema.h"

/* Resolving. */

/* Read the file of `options->tenant`, after the operator's: a preset that both ask for is then the
 * operator's. */
MUST_USE bool confinement_include_tenant(struct loader *loader);

/* What is asked of that file as a whole, before any of its keys is read. */
MUST_USE bool confinement_check_file(struct loader *loader, const struct node *root);

/* Compiling. */

/* Whether the document that is being read is confined; and whether it is the tenant's own file. */
bool confinement_applies(const struct loader *loader);
bool confinement_limits_keys(const struct loader *loader);

/* The document or option that is being read adds a key with these flags to the service. */
void confinement_note_key(const struct loader *loader, struct draft *draft, unsigned flags,
                          struct source_location place);

/* Whether the service is the tenant's alone. */
bool confinement_owns(const struct draft *draft);

/* Refuse a variable of the operator's: all credentials that have it share one secret. */
MUST_USE bool confinement_check_variable(struct loader *loader, const char *variable,
                                         struct source_location place);

/* Make `source` a file below the tenant's folder, where relative paths start. */
MUST_USE bool confinement_locate(struct loader *loader, const char *path,
                                 struct source_location place, struct secret_source *source);

/* Once all services are read and have their routes: judge them, and replace each variable that a
 * credential of the tenant's would read with the file of that name. */
MUST_USE bool confinement_finish(struct loader *loader);
