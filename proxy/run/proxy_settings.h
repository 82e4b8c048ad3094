/* What leads unmodified clients to the proxy of `keymoat connect`, where nothing redirects them. */
#pragma once

#include "frontend/remote_client.h"

/* Give `tenant` the variables that name `proxy`, and the files that are exported to `folder`. */
void proxy_settings_add(struct tenant *tenant, const char *folder, const struct endpoint *proxy);

/* Write the files of export_env.h to `folder`, which is absolute and exists, with variables that
 * also name the proxy on `listener`, and list those in `variables`. `tenant` has the gateway's
 * settings, and gains these.
 */
MUST_USE bool proxy_settings_export(const char *folder, int listener, const struct remote *remote,
                                    struct tenant *tenant, struct strings *variables,
                                    struct error *error);

/* Put `variables` in this process's environment, and what home_variables.h makes of the home files.
 * Nothing here confines the command, so none of this may weaken its own protections. */
void proxy_settings_apply(const char *folder, const struct strings *variables,
                          const struct tenant *tenant, struct strings *left_out);
