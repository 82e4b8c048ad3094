/* keymoat ps: list the live runs. */
#include <stdio.h>
#include <time.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/live_run.h"
#include "cli/print_verdict.h"

#define ROW "%-16s  %-7s  %-16s  %-12s  %s"

static void show_text(const struct live_run *run)
{
    AUTO_FREE char *pid = mem_format("%ju", (uintmax_t)run->pid);
    char started[sizeof("1970-01-01 00:00")] = "";
    struct tm local;

    if (localtime_r(&(time_t){(time_t)run->started_s}, &local))
        strftime(started, sizeof(started), "%Y-%m-%d %H:%M", &local);
    if (run->is_silent)
        print_result_line("%-16s  does not answer, and may be suspended", run->id);
    else
        print_result_line(ROW, run->id, pid, started, run->program, run->folder);
}

static void show_json(const struct live_runs *runs)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_array(&json, NULL);
    FOR_EACH (run, *runs) {
        json_begin_object(&json, NULL);
        json_write_string(&json, "id", run->id);
        json_write_bool(&json, "answers", !run->is_silent);
        if (!run->is_silent) {
            json_write_number(&json, "pid", run->pid);
            json_write_number(&json, "started", run->started_s);
            json_write_string(&json, "program", run->program);
            json_write_string(&json, "folder", run->folder);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    puts(buf_string(&out));
}

static int list_runs(const struct arguments *arguments)
{
    CLEANUP(live_runs_free) struct live_runs runs = {0};
    struct error error;
    AUTO_FREE char *state = state_folder(arguments, &error);

    if (!state || arguments->operands.count) {
        print_line(PRINT_ERROR, "%s", state ? "ps takes only options" : error.text);
        return STATUS_USAGE;
    }
    live_runs_list(&runs, state, NULL);
    if (arguments->json) {
        show_json(&runs);
    } else if (runs.count) {
        print_result_line(ROW, "RUN", "PID", "STARTED", "PROGRAM", "FOLDER");
        FOR_EACH (run, runs)
            show_text(run);
    } else {
        print_line(PRINT_NOTICE, "there is no live run");
    }
    return EXIT_SUCCESS;
}

const struct command command_ps = {
    .name = "ps",
    .operands = "",
    .summary = "List the live runs",
    .example = "keymoat ps",
    .options = {json_option_specs, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = list_runs,
};
