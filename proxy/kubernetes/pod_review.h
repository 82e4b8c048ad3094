/* What in a pod would defeat keymoat. For a pod's own server, these are the rules of
 * deploy/kubernetes/admission. */
#pragma once

#include "kubernetes/pod_inject.h"

/* Whether each list and mapping that keymoat reads or edits is one. This comes before any edit. */
MUST_USE bool pod_review_shape(const struct tree *spec, struct error *error);

/* For a pod that has keymoat, and in which placeholders have replaced what they can. The error
 * names the cause and the fix. What only Pod Security would refuse becomes a note. */
MUST_USE bool pod_review(const struct tree *pod, struct injection *injection, struct error *error);

/* A container's setting, or else its pod's. */
const struct tree *pod_setting(const struct tree *spec, const struct tree *container,
                               const char *path);
