/* Job control. The shell outside knows only keymoat, so keymoat stops when the workload does. */
#pragma once

#include "supervisor/signals.h"
#include "supervisor/state.h"
#include "tty/console.h"

/* The workload has been stopped by `signal`. Returns once it is to run again. The caller must block
 * SIGCONT and the stop signals. `supervisor` is NULL under `keymoat exec`, where the run goes on.
 */
void suspend_with_workload(struct console *console, struct supervisor *supervisor, int signal);

/* keymoat has been sent a signal other than SIGCHLD, which is meant for the workload. */
void suspend_pass_signal(struct console *console, const struct signalfd_siginfo *info,
                         bool has_ended, bool *is_asked_to_stop);
