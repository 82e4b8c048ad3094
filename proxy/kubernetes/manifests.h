/* A stream of Kubernetes manifests, in YAML or JSON, and the pods that they describe. */
#pragma once

#include "kubernetes/pod_inject.h"

/* Append `input` to `out`, with keymoat in each pod. A document with no pod is copied as it is.
 * After a failure `out` is of no use. */
MUST_USE bool manifests_inject(struct slice input, struct injection *injection, struct buf *out,
                               struct error *error);
