/* Finding the live runs, and the one of them that a command is meant for. */
#pragma once

#include "cli/command.h"
#include "ipc/control.h"

extern const struct option_spec live_run_option_specs[];

struct live_run {
    char *id;
    bool is_silent; /* it is stopped, so that the rest is not known */
    uint64_t pid, started_s;
    char *folder, *program;
};

struct live_runs {
    struct live_run *items; /* the oldest first */
    size_t count;
};

/* Those whose ids begin with `start`, which is NULL for all. */
void live_runs_list(struct live_runs *runs, const char *state_folder, const char *start);
void live_runs_free(struct live_runs *runs);

/* The run whose id starts with `id`; or if that is NULL, the only one in this project. If this
 * project has none, `*is_absent` is set, unless it is NULL. `runs` starts empty, and owns the
 * result. */
MUST_USE const struct live_run *live_runs_choose(struct live_runs *runs, const char *state_folder,
                                                 const char *id, bool *is_absent,
                                                 struct error *error);

/* Choose the run by --run, and make a control_call() to it. */
MUST_USE bool live_run_call(const struct arguments *arguments, struct message *message,
                            int *connection, struct error *error);
