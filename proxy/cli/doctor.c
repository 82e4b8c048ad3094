/* keymoat doctor: whether this host can run the sandbox, and if not, what to change. */
#include <signal.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "cli/command.h"
#include "sandbox/doctor.h"
#include "json/writer.h"

static void write_check(struct json_writer *json, const struct check *check, bool works,
                        const char *note)
{
    json_begin_object(json, NULL);
    json_write_string(json, "name", check->name);
    json_write_bool(json, "ok", works);
    json_write_bool(json, "required", check->is_required);
    json_write_string(json, "detail", note);
    json_end_object(json);
}

static void print_json(bool ready, struct slice checks)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_object(&json, NULL);
    json_write_bool(&json, "ok", ready);
    json_write_raw(&json, "checks", checks);
    json_end_object(&json);
    puts(buf_string(&out));
}

static void add_line(struct buf *out, const struct check *check, bool works, const char *note)
{
    const char *lack = check->is_required ? "MISSING" : "limited";

    buf_format(out, "%-8s %-11s ", works ? "ok" : lack, check->name);
    escape_printable(out, slice_of(note));
    buf_add_byte(out, '\n');
}

static int doctor(const struct arguments *arguments)
{
    AUTO_BUF struct buf report = {0}, checks = {0};
    struct json_writer json = {.out = &checks};
    bool ready = true;

    if (arguments->operands.count) {
        print_line(PRINT_ERROR, "doctor takes only options (see 'keymoat doctor --help')");
        return STATUS_USAGE;
    }
    signal(SIGCHLD, SIG_DFL); /* ignored, it would leave no exit status to collect */
    json_begin_array(&json, NULL);
    for (const struct check *check = doctor_checks; check->name; check++) {
        struct error note;
        bool works = doctor_try(check, &note);

        ready &= works || !check->is_required;
        write_check(&json, check, works, note.text);
        if (!works || !arguments->quiet)
            add_line(&report, check, works, note.text);
    }
    json_end_array(&json);
    if (!ready)
        buf_add(&report, S("Otherwise, " DOCTOR_ALTERNATIVE ".\n"));
    if (arguments->json)
        print_json(ready, buf_slice(&checks));
    else
        fputs(buf_string(&report), stdout);
    return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Try the kernel features that the sandbox needs, and name each fix",
    .example = "keymoat doctor",
    .options = {json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = doctor,
};
