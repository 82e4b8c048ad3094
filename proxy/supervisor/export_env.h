/* What a workload that something else starts needs from us: whom to trust, and its placeholders.
 * None of it is secret. */
#pragma once

#include "supervisor/state.h"

enum export_form {
    EXPORT_DOTENV,
    EXPORT_SHELL,
    EXPORT_JSON,
    EXPORT_NULL, /* as from env -0 */
};

/* The trust variables for a workload that sees the exported files in `folder`, the policy's
 * settings, and the placeholders. */
MUST_USE bool export_list_variables(const struct tenant *tenant, const char *folder,
                                    struct strings *variables, struct error *error);

/* `variables` is a list of NAME=value. */
void export_format(struct buf *out, const struct strings *variables, enum export_form form);

/* Refuse to export to `folder` if it is `private_folder` or holds it. Call it before any key is
 * written there. */
MUST_USE bool export_check(const char *folder, const char *private_folder, struct error *error);

/* Make `folder`, and return the path by which the workload is to see it, for free(); or NULL. */
MUST_USE char *export_make_folder(const char *folder, struct error *error);

/* Write ca.pem, bundle.pem, cacerts, env, env.sh and the home files (export_home.h) for anybody to
 * read, each all at once. The workload is to see `folder` at the same path. */
MUST_USE bool export_write(const char *folder, const struct authority *authority,
                           const struct tenant *tenant, struct error *error);
