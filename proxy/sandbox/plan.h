/* A plan as bytes: all that init ever learns from keymoat. */
#pragma once

#include "base/buf.h"
#include "sandbox/sandbox.h"

/* Init's copy of a frame and a plan. It borrows from the bytes that it was decoded from. */
struct plan {
    VEC(char *) command, variables; /* each followed by NULL */
    VEC(struct sandbox_file) files;
    VEC(char *) reported_names;
    struct view view;
    const char *folder;
    bool nested, is_unobserved, lists_machine;
    struct resource_limits limits; /* what no cgroup enforces */
    bool forwards_ports;
    bool best_effort;
    struct buf waivers; /* for waiver_ask(); sent back with READY */
};

/* The index of the first of `files` that shares the content of `file`, which is one of them. A
 * bundle of roots is large and has several places, so it is sent and written only once. */
size_t plan_first_alike(const struct sandbox_file *files, const struct sandbox_file *file);

void plan_encode_frame(struct buf *out, const struct sandbox_frame *frame);
MUST_USE bool plan_write(int fd, const struct sandbox_plan *plan);

/* The frame comes first, and then the rest is added. Free `plan` whatever the result. */
MUST_USE bool plan_decode_frame(struct slice bytes, struct plan *plan);
MUST_USE bool plan_decode(struct slice bytes, struct plan *plan);
void plan_free(struct plan *plan);
