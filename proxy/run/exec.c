#include "run/exec.h"

#include "base/exit_status.h"
#include "base/print.h"
#include "supervisor/signals.h"
#include "tty/suspend.h"

struct exec_state {
    struct sandbox *sandbox;
    struct poll_loop loop;
    struct watcher signals, messages;
    struct poll_timer console_timer;
    struct console console;
    bool is_asked_to_stop, has_ended;
    int status;
};

static bool on_signal(void *owner, UNUSED struct error *error)
{
    struct exec_state *state = owner;
    struct signalfd_siginfo info = signals_take(state->signals.fd);

    if (info.ssi_signo && info.ssi_signo != SIGCHLD)
        suspend_pass_signal(&state->console, &info, state->has_ended, &state->is_asked_to_stop);
    return true;
}

static bool on_message(void *owner, UNUSED struct error *error)
{
    struct exec_state *state = owner;
    int signal = sandbox_receive(state->sandbox);

    if (signal < 0) {
        state->messages.events = 0;
        state->has_ended = sandbox_reap(state->sandbox, &state->status);
        console_finish(&state->console);
    } else if (signal && (state->console.inner >= 0 || state->is_asked_to_stop)) {
        suspend_with_workload(&state->console, NULL, signal);
    }
    return true;
}

static bool on_console_timer(void *owner, UNUSED struct error *error)
{
    struct exec_state *state = owner;

    poll_timer_start(&state->console_timer, CONSOLE_CHECK_MS);
    console_check(&state->console);
    return true;
}

static bool attend(struct exec_state *state, bool may_write_clipboard, struct error *error)
{
    state->signals = (struct watcher){signals_hold(NULL, error), POLLIN, on_signal, state};
    state->messages =
        (struct watcher){sandbox_message_fd(state->sandbox), POLLIN, on_message, state};
    state->console_timer = (struct poll_timer){.expired = on_console_timer, .owner = state};
    poll_loop_add(&state->loop, &state->signals);
    poll_loop_add(&state->loop, &state->messages);
    poll_loop_add_timer(&state->loop, &state->console_timer);
    poll_timer_start(&state->console_timer, CONSOLE_CHECK_MS);
    if (state->signals.fd < 0 ||
        !console_open(&state->console, state->sandbox, &state->loop, may_write_clipboard, error) ||
        !sandbox_start(state->sandbox, error))
        return false;
    while (!state->has_ended || !console_is_done(&state->console))
        if (!poll_loop_turn(&state->loop, error))
            return false;
    return true;
}

int exec_attend(struct sandbox *joined, bool may_write_clipboard)
{
    struct exec_state state = {.sandbox = joined, .console = CONSOLE_CLOSED};
    struct error error;
    bool ran = attend(&state, may_write_clipboard, &error);

    console_close(&state.console);
    fd_close(&state.signals.fd);
    poll_loop_free(&state.loop);
    if (!ran)
        print_line(PRINT_ERROR, "%s", error.text);
    else if (sandbox_killed_by(joined))
        print_line(PRINT_NOTICE, "the command was ended with the run, or killed from inside it");
    return ran ? state.status : STATUS_RUN_FAILED;
}
