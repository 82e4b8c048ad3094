/* keymoat exec: a further command, in a live run's sandbox. */
#include "run/exec.h"

#include <sys/socket.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/live_run.h"

static struct sandbox *join(const struct arguments *arguments, struct error *error)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_EXEC};
    int ends[2];

    if (!arguments->operands.count) {
        error_set(error, "name a command to run, as in: %s", command_exec.example);
        return NULL;
    }
    if (!fill_closed_descriptors() ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_errno(error, "cannot make a channel to the sandbox");
        return NULL;
    }
    pack_string(&message.body, arguments->operands.items[0]);
    VEC_PUSH(message.fds, ends[1]);

    bool is_taken = live_run_call(arguments, &message, NULL, error);

    fd_close(&ends[1]);
    if (is_taken)
        return sandbox_join(ends[0], arguments->operands.items, error);
    fd_close(&ends[0]);
    return NULL;
}

static int exec(const struct arguments *arguments)
{
    struct error error;
    struct sandbox *joined = join(arguments, &error);

    if (!joined) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_RUN_FAILED;
    }

    int status = exec_attend(joined, arguments->clipboard);

    sandbox_free(joined);
    return status;
}

static const struct option_spec exec_option_specs[] = {
    {"clipboard", 0, OPTION_FLAG, ARGUMENT(clipboard), NULL,
     "let the command write to the terminal's clipboard, though never read it"},
    {0},
};

const struct command command_exec = {
    .name = "exec",
    .operands = "-- COMMAND [ARGUMENT...]",
    .summary = "Run another command in a live run's sandbox",
    .example = "keymoat exec -- bash",
    .options = {live_run_option_specs, exec_option_specs, state_option_specs},
    .wraps_command = true,
    .usage_status = STATUS_RUN_FAILED,
    .run = exec,
};
