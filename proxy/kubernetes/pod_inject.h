/* Adding keymoat to one pod. */
#pragma once

#include "kubernetes/sidecar.h"

struct injection {
    struct sidecar sidecar;
    bool keeps_secrets;
    struct strings variables; /* NAME=value, for each container */
    struct strings optional;  /* the same, for a container that has that name already */

    /* These grow. */
    size_t pods, containers;
    struct strings notes; /* for the user, each with its place */
};

void injection_note(struct injection *injection, const struct tree *about, const char *format, ...)
    PRINTF(3, 4);
void injection_free(struct injection *injection);

/* `pod` is a Pod or a template, whose spec has a list of containers. Doing it again changes
 * nothing. After a failure the pod is of no use. */
MUST_USE bool pod_inject(struct tree *pod, struct injection *injection, struct error *error);
