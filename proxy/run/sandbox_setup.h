/* Making a run's sandbox: what the workload is given, and what it is kept from. */
#pragma once

#include "net/published_ports.h"
#include "run/file_plan.h"
#include "run/learn.h"
#include "sandbox/sandbox.h"
#include "supervisor/state.h"

/* What the command line asks of a sandbox. */
struct run_options {
    struct sandbox *sandbox; /* from sandbox_new(), and not yet laid out */
    char *const *command;    /* NULL-terminated */
    struct resource_limits limits;
    struct forwarded_ports *ports;   /* published already; the run takes them */
    const struct learning *learning; /* or NULL */
    const char *how_to_permit;       /* where a suggested --allow goes; NULL if that is plain */
    bool best_effort, wants_undo;
    bool tells_head; /* the user has named a log, and may want to keep its last hash */
    bool clipboard;  /* the workload may write to the clipboard */
};

/* Open `files`, and wait until the sandbox is ready. */
MUST_USE bool sandbox_setup(struct supervisor *supervisor, const struct supervisor_options *options,
                            struct file_plan *files, const struct run_options *run,
                            struct listeners *listeners, struct error *error);
