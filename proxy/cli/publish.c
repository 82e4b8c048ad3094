/* keymoat publish: a --publish for a run that is under way. */
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/live_run.h"
#include "net/published_ports.h"

static int publish(const struct arguments *arguments)
{
    CLEANUP(message_clear) struct message message = {.type = CONTROL_PUBLISH};
    struct forwarded_port port;
    struct error error;

    if (arguments->operands.count != 1) {
        print_line(PRINT_ERROR, "name one port, as in: %s", command_publish.example);
        return STATUS_USAGE;
    }
    if (!published_ports_parse("publish", arguments->operands.items[0], &port, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    pack_string(&message.body, arguments->operands.items[0]);
    if (!live_run_call(arguments, &message, NULL, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return EXIT_FAILURE;
    }
    print_line(PRINT_NOTICE, "localhost:%u now leads to port %u in the sandbox", port.outer,
               port.inner);
    return EXIT_SUCCESS;
}

const struct command command_publish = {
    .name = "publish",
    .operands = "[HOST_PORT:]PORT",
    .summary = "Let the host's loopback reach a port in a live run's sandbox",
    .example = "keymoat publish 3000",
    .options = {live_run_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = publish,
};
