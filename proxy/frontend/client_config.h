/* What a gateway tells a client about itself. None of it is secret from the workload.
 *
 *     /ca.pem     the roots that the workload must trust
 *     /env        the placeholders and the policy's settings, as lines for a shell to export
 *     /briefing   all that `--remote` needs, as JSON
 */
#pragma once

#include "ca/authority.h"
#include "tenant/tenant.h"

#define CLIENT_CONFIG_PATH "/briefing"

/* In the supervisor: write the pages of a resolved tenant. */
void client_config_prepare(struct tenant *tenant);

/* In the worker. False if there is no such page. `type` is static, and `root` has the CA's
 * roots as PEM. */
MUST_USE bool client_config_write_page(struct buf *out, struct slice *type, struct slice path,
                                       const struct tenant *tenant,
                                       const struct session_values *session, struct slice root);

struct client_config {
    STACK_OF(X509) *roots;
    struct strings variables;         /* NAME=value */
    struct strings superseded;        /* as in struct sandbox_settings */
    struct strings hosts;             /* those that the policy lists, for answering DNS */
    struct strings agents;            /* the agents' names, which choose the private home */
    VEC(struct home_file) home_files; /* with their placeholders filled in */
};

/* Free it whether or not this succeeds. */
MUST_USE bool client_config_read(struct client_config *client_config, struct slice page);
void client_config_free(struct client_config *client_config);
