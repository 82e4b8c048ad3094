/* Adding keymoat to one pod. */
#pragma once

#include "kubernetes/sidecar.h"

/* A service's optional credentials, as NAME=placeholder. A container gets those that it names. */
struct choice {
    struct strings variables;
    bool is_needed; /* one that names none gets the first */
};

struct injection {
    struct sidecar sidecar;
    bool keeps_secrets;
    struct strings variables; /* NAME=value, for each container */
    VEC(struct choice) choices;

    /* These grow. */
    size_t pods, containers;
    struct strings chosen; /* the variables of `choices` that some container has got */
    struct strings notes;  /* for the user, each with its place */
};

void injection_note(struct injection *injection, const struct tree *about, const char *format, ...)
    PRINTF(3, 4);
void injection_free(struct injection *injection);

/* `pod` is a Pod or a template, whose spec has a list of containers. Doing it again changes
 * nothing. After a failure the pod is of no use. */
MUST_USE bool pod_inject(struct tree *pod, struct injection *injection, struct error *error);
