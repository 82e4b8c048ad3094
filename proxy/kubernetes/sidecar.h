/* keymoat's own container in a pod, and its volumes. */
#pragma once

#include "kubernetes/tree.h"

#define SIDECAR_EXPORT        "/run/keymoat"
#define SIDECAR_EXPORT_VOLUME "keymoat-export"
#define SIDECAR_POLICIES      "/etc/keymoat/policy"
#define SIDECAR_SECRET        "keymoat-secrets"
#define SIDECAR_AUDIENCE      "keymoat"

/* Few programs have this port as their default, unlike 3128 or 8080. */
#define SIDECAR_PROXY_PORT 23128

/* The members of a pod's spec that list containers. */
static const char *const container_lists[] = {"initContainers", "containers"};

struct sidecar {
    bool serves; /* it is `serve --pod`, and not `connect` */
    const char *image;
    struct strings arguments; /* after its usual ones */
    bool has_policy_files;    /* among those, from SIDECAR_POLICIES */
};

void sidecar_free(struct sidecar *sidecar);

/* Make it the first of the pod's init containers, in place of an earlier one of the same kind. */
MUST_USE bool sidecar_add(struct tree *spec, const struct sidecar *sidecar, struct error *error);

bool sidecar_is(const struct tree *container);
bool sidecar_owns_volume(const char *name);

/* For free(). The kubelet expands $(NAME) in arguments and variables, unless the $ is doubled. */
MUST_USE char *sidecar_escape(const char *text);
