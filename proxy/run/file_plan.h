/* The workload's files: from the policy and the user's surroundings to a view. */
#pragma once

#include "files/checkout.h"
#include "files/denials.h"
#include "files/protection.h"
#include "home/home.h"
#include "project/project.h"
#include "run/agent_socket.h"
#include "run/home_setup.h"
#include "sandbox/sandbox.h"
#include "supervisor/state.h"

struct file_plan {
    struct project project;
    struct view_builder builder;
    struct home home;
    struct home_setup home_setup;
    struct checkout checkout;
    struct denials denials;
    struct protection protection;
    struct strings reported_names; /* of files that may need a mask, though not by their look */
    struct agent_socket agent;
    struct strings granted;
    struct buf passwd;
    bool nested;
};

#define FILES_CLOSED ((struct file_plan){.home.fd = -1, .protection = PROTECTION_CLOSED})

struct file_plan_request {
    char *const *command; /* NULL-terminated */
    bool wants_undo;
};

/* Decide what the command will see, and prepare its home and its snapshot. `files` starts closed,
 * and is freed whether or not this succeeds. */
MUST_USE bool file_plan_open(struct file_plan *files, struct supervisor *supervisor,
                             const struct supervisor_options *options,
                             const struct file_plan_request *request, struct error *error);
void file_plan_free(struct file_plan *files);

/* Give `plan` the folder, variables and files that go with the view. Files of the plan's that are
 * out of view are dropped. */
void file_plan_apply(const struct file_plan *files, struct sandbox_plan *plan);
