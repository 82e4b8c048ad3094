/* `keymoat exec`, as seen from inside. Init forks a child, which leads a new session and runs the
 * command as its job, just as init does for the workload. Being a copy of init, it has the same
 * confinement, limits and variables to hand down, and the workload cannot trace it. */
#pragma once

#include "sandbox/plan.h"

/* The leaders that init has yet to reap. */
struct exec_sessions {
    pid_t *items;
    size_t count;
};

/* In `keymoat exec`: send the command, with this process's working folder, its blocked and ignored
 * signals, and those of descriptors 0 to 2 that are not terminals. */
bool exec_session_send_command(int channel, char *const *command);

/* In init. The rest of the conversation on `channel` is the new leader's. */
void exec_sessions_start(struct exec_sessions *sessions, const struct plan *plan, int channel);

/* Call it with what waitpid() says of any child of init's. */
void exec_sessions_note(struct exec_sessions *sessions, pid_t child, int wait_status);

bool exec_sessions_have(const struct exec_sessions *sessions, pid_t leader);
