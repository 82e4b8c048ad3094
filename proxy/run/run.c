#include "run/run.h"

#include <signal.h>

#include "audit/record.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "creds/binding.h"
#include "run/exec_publish.h"
#include "run/file_hints.h"
#include "run/file_upkeep.h"
#include "run/held_offer.h"
#include "run/live.h"
#include "run/ports.h"
#include "run/refused_ports.h"
#include "supervisor/main_loop.h"
#include "tty/suspend.h"

struct run_state {
    struct supervisor *supervisor;
    struct sandbox *sandbox;
    struct file_upkeep file_upkeep;
    struct watcher init_messages;
    struct poll_timer console_timer;
    struct console console;
    struct listeners listeners;
    struct refused_ports refused_ports;
    struct exec_publish exec_publish;
    struct live live;
    bool is_asked_to_stop;
    bool has_ended;
    int status;
};

static void on_signal(void *context, const struct signalfd_siginfo *info)
{
    struct run_state *state = context;

    if (info->ssi_signo != SIGCHLD) {
        suspend_pass_signal(&state->console, info, state->has_ended, &state->is_asked_to_stop);
        return;
    }
    prompt_reap(&state->live.prompt);
    if (!state->has_ended && sandbox_reap(state->sandbox, &state->status)) {
        state->has_ended = true;
        prompt_dismiss(&state->live.prompt);
        console_finish(&state->console);
    }
}

static bool is_done(const void *context)
{
    const struct run_state *state = context;

    return state->has_ended && console_is_done(&state->console) &&
           !state->file_upkeep.job.is_pending;
}

static bool on_console_timer(void *owner, UNUSED struct error *error)
{
    struct run_state *state = owner;

    poll_timer_start(&state->console_timer, CONSOLE_CHECK_MS);
    console_check(&state->console);
    return true;
}

/* With no terminal, nobody may be there to continue us, so a workload cannot stop us unasked. */
static bool on_init_message(void *owner, UNUSED struct error *error)
{
    struct run_state *state = owner;
    int signal = sandbox_receive(state->sandbox);

    if (signal < 0) {
        state->init_messages.events = 0;
    } else if (signal && (state->console.inner >= 0 || state->is_asked_to_stop)) {
        prompt_dismiss(&state->live.prompt);
        suspend_with_workload(&state->console, state->supervisor, signal);
    }
    return true;
}

static void join_loop(struct run_state *state)
{
    struct poll_loop *loop = &state->supervisor->loop;

    state->init_messages =
        (struct watcher){sandbox_message_fd(state->sandbox), POLLIN, on_init_message, state};
    state->console_timer = (struct poll_timer){.expired = on_console_timer, .owner = state};
    poll_loop_add(loop, &state->init_messages);
    poll_loop_add_timer(loop, &state->console_timer);
    poll_timer_start(&state->console_timer, CONSOLE_CHECK_MS);
}

static bool start(struct run_state *state, struct file_plan *files, struct error *error)
{
    live_attend(&state->live, &state->console);
    state->file_upkeep = (struct file_upkeep){
        .files = files,
        .sandbox = state->sandbox,
        .supervisor = state->supervisor,
        .denials = state->listeners.fds[LISTENER_DENIALS],
        .is_attended = state->console.inner >= 0,
    };
    if (!file_upkeep_open(&state->file_upkeep, error) || !sandbox_start(state->sandbox, error))
        return false;
    if (state->supervisor->is_live)
        exec_publish_open(&state->exec_publish, state->supervisor, state->sandbox);
    refused_ports_open(&state->refused_ports, state->supervisor, state->sandbox,
                       state->listeners.fds[LISTENER_DENIALS]);
    return true;
}

static bool supervise(struct supervisor *supervisor, const struct supervisor_options *options,
                      const struct run_options *run, struct file_plan *files, int *status,
                      struct error *error)
{
    struct run_state state = {
        .supervisor = supervisor, .sandbox = run->sandbox, .console = CONSOLE_CLOSED};
    const struct main_loop_owner owner = {NULL, on_signal, is_done, &state};

    if (!sandbox_setup(supervisor, options, files, run, &state.listeners, error)) {
        sandbox_end(run->sandbox);
        worker_process_stop(&supervisor->worker);
        return false;
    }
    VEC_PUSH(supervisor->setup.transparent, state.listeners);
    join_loop(&state);
    agent_socket_start(&files->agent, supervisor, state.listeners.fds[LISTENER_DENIALS]);
    if (supervisor->is_live)
        live_open(&state.live, supervisor, files->project.cwd, run->command);

    bool ran =
        main_loop_open(supervisor, &owner, error) &&
        supervisor_waive(supervisor, sandbox_waivers(state.sandbox), error) &&
        (!run->learning || learning_announce(run->learning, supervisor->log, error)) &&
        ports_open(supervisor, state.sandbox, run->ports, error) &&
        console_open(&state.console, state.sandbox, &supervisor->loop, run->clipboard, error) &&
        main_loop_start(supervisor, error) && start(&state, files, error) &&
        main_loop_run(supervisor, error);

    int killed_by = sandbox_killed_by(state.sandbox);

    /* First: a protection may have ended, and a terminal can keep us waiting. */
    sandbox_end(state.sandbox);
    prompt_dismiss(&state.live.prompt);
    console_close(&state.console);
    if (sandbox_timed_out(state.sandbox))
        print_line(PRINT_NOTICE,
                   "the command ran out of time and was ended; --timeout sets how long it has");
    if (killed_by)
        print_line(PRINT_ERROR, "the sandbox's init died (%s), and the command with it",
                   strsignal(killed_by));
    if (ran)
        *status = state.status;
    worker_process_dismiss(&supervisor->worker);
    disk_thread_close(&supervisor->disk);
    agent_socket_close(&files->agent);
    if (ran)
        snapshot_finish(&files->protection.snapshot); /* while the worker ends */
    main_loop_close(supervisor);
    live_close(&state.live);
    refused_ports_close(&state.refused_ports);
    forwarded_ports_close(&supervisor->setup.ports);
    listeners_close(&state.listeners);
    file_upkeep_close(&state.file_upkeep);
    return ran;
}

static int conclude(struct supervisor *supervisor, const struct run_options *run, bool ran,
                    int status)
{
    struct error error;

    counters_print_notes(supervisor->counters);
    counters_print(supervisor->counters);
    if (run->how_to_permit && counters_suggest_rule(supervisor->counters))
        print_line(PRINT_NOTICE, "%s", run->how_to_permit);
    if (counters_suggest_ssh(supervisor->counters))
        print_line(PRINT_NOTICE, SSH_LOGIN_ADVICE);
    if (!supervisor_seal(supervisor, status, run->tells_head ? PRINT_NOTICE : PRINT_DETAIL,
                         &error)) {
        print_line(PRINT_ERROR, "the audit log is not sealed: %s", error.text);
        return STATUS_RUN_FAILED;
    }
    if (supervisor->counters->denied > supervisor->counters->quiet || supervisor->counters->failed)
        print_line(PRINT_NOTICE, "the audit log is %s", supervisor->audit_path);
    if (ran && run->learning && !learning_conclude(run->learning, supervisor, &error)) {
        print_line(PRINT_ERROR, "%s was not written: %s", run->learning->path, error.text);
        return STATUS_RUN_FAILED;
    }
    return status;
}

/* The agent's own advice would have the user log in outside, which does nothing here. */
static void name_missing_login(const struct supervisor *supervisor)
{
    const struct login_places *places = &supervisor->logins;
    const struct strings *agents = &supervisor->config->sandbox.agents.names;

    FOR_EACH (login, supervisor->keyring->logins)
        if (places->shared && agents->count == 1 && credential_is_from_preset(*login) &&
            keyring_find_login(supervisor->keyring, (*login)->env) &&
            !login_store_has(places->shared, *login) && !login_store_has(places->own, *login))
            print_line(PRINT_NOTICE,
                       "the agent had no key or login, and its login outside is never copied; run: "
                       "keymoat login -p %s",
                       agents->items[0]);
}

int run_sandboxed(struct supervisor *supervisor, struct tenant *tenant,
                  const struct supervisor_options *options, const struct run_options *run)
{
    CLEANUP(file_plan_free) struct file_plan files = FILES_CLOSED;
    int status = STATUS_RUN_FAILED;
    struct error error;

    if (!supervisor_open(supervisor, tenant, options, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return status;
    }
    print_line(PRINT_DETAIL, "the audit log is %s", supervisor->audit_path);

    bool ran = supervise(supervisor, options, run, &files, &status, &error);

    if (!ran)
        print_line(PRINT_ERROR, "%s", error.text);
    file_hints_report(&files, status);
    if (ran && status != 0 && status < STATUS_RUN_FAILED)
        name_missing_login(supervisor);
    status = conclude(supervisor, run, ran, status);
    /* Last, since the shortage that ended a run can end this search too, and keymoat with it. */
    if (!ran)
        snapshot_finish(&files.protection.snapshot);
    if (files.protection.snapshot.result && !options->is_login)
        held_offer(files.project.store, files.protection.snapshot.result);
    return status;
}
