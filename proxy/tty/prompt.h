/* Reaching the person at a live run's terminal: a notice when there is something to answer, and on
 * the escape key a program that takes the answer.
 *
 * While that program runs, it has the terminal to itself, on the alternate screen. Nothing is read
 * from the workload's terminal or written to it, so the workload can neither see the prompt, nor
 * draw over it, nor type into it. */
#pragma once

#include "base/spawn.h"
#include "tty/console.h"

/* Zeroed, it is closed. */
struct prompt {
    struct console *console;
    struct strings command; /* ends with NULL */
    const size_t *open_questions;
    struct spawned child;
    bool is_shown;
    bool needs_redraw; /* a notice has been printed over the workload's screen */
    struct poll_timer redraw;
};

/* Takes `command`, whose first word is a path. The escape key goes to the workload as any other
 * while `*open_questions` is 0. */
void prompt_open(struct prompt *prompt, struct console *console, struct poll_loop *loop,
                 struct strings command, const size_t *open_questions);

/* Any text is safe to pass. `is_urgent` if a request waits. */
void prompt_notify(struct prompt *prompt, const char *notice, bool is_urgent);

/* Call it on SIGCHLD. */
void prompt_reap(struct prompt *prompt);

/* End the program, if it is running, and give the workload its screen back. */
void prompt_dismiss(struct prompt *prompt);

void prompt_close(struct prompt *prompt);
