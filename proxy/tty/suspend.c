#include "tty/suspend.h"

#include <signal.h>
#include <unistd.h>

#include "supervisor/main_loop.h"

/* False if we were not stopped. The kernel ignores the signal in an orphaned process group, which
 * no shell could continue. */
static bool stop_self(int signal, bool with_group)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal);
    kill(with_group ? 0 : getpid(), signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return sigpending(&set) == 0 && sigismember(&set, SIGCONT);
}

/* Part of the workload may keep running, and the log cannot be signed while we are stopped. So stop
 * the worker too. */
static bool stop_with_worker(struct supervisor *supervisor, int signal, bool with_group)
{
    main_loop_sync(supervisor);
    worker_process_pause(&supervisor->worker, true);

    bool stopped = stop_self(signal, with_group);

    worker_process_pause(&supervisor->worker, false);
    return stopped;
}

static void resume(struct console *console)
{
    console_resume(console);
    sandbox_signal_job(console->sandbox, SIGCONT);
}

void suspend_with_workload(struct console *console, struct supervisor *supervisor, int signal)
{
    bool is_for_keyboard = console->inner >= 0 && (signal == SIGTTIN || signal == SIGTTOU);

    if (is_for_keyboard) {
        console->wants_keyboard = true;
        console_sync(console);
        if (console->has_keyboard) {
            sandbox_signal_job(console->sandbox, SIGCONT);
            return;
        }
    }

    /* The user's terminal would have sent this signal to our whole process group, including any
     * calling script. The private terminal sent it only inside the sandbox, so pass it on. */
    bool with_group = is_for_keyboard || console->has_keyboard;
    int own_signal = is_for_keyboard ? signal : SIGTSTP;

    console_release(console);
    if (supervisor ? stop_with_worker(supervisor, own_signal, with_group)
                   : stop_self(own_signal, with_group))
        return;
    if (is_for_keyboard)
        console_hang_up(console); /* it can never have the keyboard, and would stop again */
    resume(console);
}

void suspend_pass_signal(struct console *console, const struct signalfd_siginfo *info,
                         bool has_ended, bool *is_asked_to_stop)
{
    int signal = (int)info->ssi_signo;

    if (signal == SIGWINCH && console->inner >= 0) {
        console_resize(console);
    } else if (signal == SIGCONT) {
        *is_asked_to_stop = false;
        resume(console);
    } else if (has_ended) {
        console_hang_up(console); /* the user will not wait for the last output */
    } else if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) {
        *is_asked_to_stop = true;
        sandbox_signal_job(console->sandbox, SIGTSTP);
    } else { /* One from the kernel is the terminal's, and so is for the whole job. */
        (info->ssi_code == SI_KERNEL ? sandbox_signal_job : sandbox_signal)(console->sandbox,
                                                                            signal);
    }
}
