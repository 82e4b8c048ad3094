/* The command as init's one job: a process group that init starts, stops, resumes and times, as a
 * shell would, on keymoat's orders. The leader of an exec session (exec_session.h) has one too. */
#pragma once

#include "sandbox/exec_command.h"
#include "sandbox/file_observer.h"

struct job {
    struct inheritance inheritance;
    int child_events;             /* readable once a child has ended or stopped */
    int terminal;                 /* or -1 */
    struct pollfd inside_sockets; /* see inside_sockets.h; or with -1 */
    struct file_observer observer;
    struct exec_sessions sessions;
    bool has_ended; /* the command has, and by itself */

    /* For job.c. */
    int timer;
    pid_t command;
    pid_t group; /* which has the terminal whenever the job is in the foreground */
    bool stop_is_reported, timed_out;
};

/* Open `child_events`. SIGCHLD must be blocked. */
MUST_USE bool job_watch_children(struct job *job, struct error *error);

/* Wait for the order to start, and see the job to its end. Returns the status to exit with. */
int job_run(struct job *job, const struct plan *plan);
