/* The user's terminal, joined to the sandbox's private one.
 *
 * Output always flows. Input flows only while keymoat has the keyboard: the user's terminal is then
 * raw, and the private one does the editing, the echo and Ctrl-C. The workload is in the foreground
 * of its terminal for exactly that long, so the kernel stops it if it wants the keyboard at any
 * other time, and keymoat hears of it.
 *
 * With both input and output on the terminal, keymoat takes the keyboard whenever it is in the
 * foreground. In a pipeline, a pager may want it, so there keymoat waits until the workload does.
 *
 * Neither direction carries the clipboard's content. What the output has changed in the user's
 * terminal is undone whenever keymoat leaves it, and redone when keymoat comes back.
 */
#pragma once

#include <termios.h>

#include "sandbox/sandbox.h"
#include "tty/clipboard.h"
#include "tty/copy.h"
#include "tty/output_filter.h"
#include "tty/terminal_state.h"

/* What becomes of the escape key (keys.h). Zeroed, it is the workload's. */
struct console_escape {
    bool (*is_wanted)(const void *owner);
    void (*pressed)(void *owner);
    void *owner;
    bool is_pending;
};

struct console {
    struct sandbox *sandbox;
    int inner;            /* the private terminal's master; -1 if there is none, or no longer */
    int keyboard, screen; /* the user's terminal */
    struct tty_copy input, output;
    struct termios user_modes; /* the modes of the user's terminal, to restore */
    struct termios initial;    /* the private terminal's modes as we set them, to detect a change */
    bool wants_keyboard, has_keyboard;
    struct output_filter filter;
    struct clipboard_answer answer;
    struct terminal_state shown; /* the state of the user's terminal */
    /* While the workload's changes are undone, the state that it believes the terminal to be in.
     * Otherwise NULL. */
    struct terminal_state *workload_view;
    struct console_escape escape;
    bool is_lent;
    struct buf inserted; /* keymoat's own, waiting for the end of a sequence of the workload's */
};

#define CONSOLE_CLOSED ((struct console){.inner = -1, .keyboard = -1, .screen = -1})

/* Call console_close() whether or not this succeeds. The caller must block SIGTTIN and SIGTTOU. */
MUST_USE bool console_open(struct console *console, struct sandbox *sandbox, struct poll_loop *loop,
                           bool may_write_clipboard, struct error *error);

/* Restore the user's terminal, and then report any use of the clipboard that was blocked. */
void console_close(struct console *console);

/* Take the keyboard if it is wanted and can be had, or note that it has been lost. */
void console_sync(struct console *console);

/* Call after SIGCONT: meanwhile the shell may have changed the terminal's modes or size. */
void console_resume(struct console *console);

/* Call periodically. The workload is not always stopped when it wants the keyboard, and `fg` sends
 * no signal to a job that is running. */
void console_check(struct console *console);

void console_resize(const struct console *console);

/* Show what the workload has written, undo what that has changed, and give the keyboard back. */
void console_release(struct console *console);

/* Stop copying in both directions, and undo what the workload has changed, so that another program
 * can use the user's terminal, on its alternate screen. */
void console_lend(struct console *console);
void console_take_back(struct console *console);

/* Send a control sequence that leaves the screen as it is, between two of the workload's. */
void console_insert(struct console *console, struct slice sequence);

/* Whether the workload draws its own screen, rather than printing lines. */
bool console_is_drawn_on(const struct console *console);

/* Hang up the private terminal. */
void console_hang_up(struct console *console);

/* Call once the sandbox is empty. Then run the loop until console_is_done(), so that no output is
 * lost. */
void console_finish(struct console *console);
bool console_is_done(const struct console *console);
