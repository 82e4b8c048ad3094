/* keymoat audit verify: check logs, and say what was found of each. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "audit/verify.h"
#include "base/ascii.h"
#include "base/escape.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "base/progress.h"
#include "cli/common_options.h"
#include "cli/logs.h"
#include "json/writer.h"

static const int statuses[] = {
    [AUDIT_SEALED] = 0,   [AUDIT_ALTERED] = 1,   [AUDIT_UNREADABLE] = STATUS_USAGE,
    [AUDIT_UNSEALED] = 3, [AUDIT_OTHER_KEY] = 4,
};

static bool parse_head(const char *text, struct audit_hash *head, struct error *error)
{
    size_t count = 0;

    for (; count < sizeof(head->text) - 1 && ascii_hex_value(text[count]) >= 0; count++)
        head->text[count] = ascii_lower(text[count]);
    return (count == sizeof(head->text) - 1 && text[count] == '\0') ||
           error_set(error, "--head takes the SHA-256 of a line of the log, as 64 hex digits");
}

static bool load_key(const struct arguments *arguments, struct audit_verifier *verifier,
                     struct error *error)
{
    if (arguments->public_keys.count)
        return logs_trust_keys(arguments, verifier, error);

    AUTO_FREE char *folder = state_folder(arguments, error);
    AUTO_FREE char *path = folder ? mem_format("%s/audit.pub", folder) : NULL;

    return path && (audit_public_key_load(path, &verifier->trusted, error) ||
                    error_set(error, "%s; pass the writer's audit.pub with --key", error->text));
}

static uint64_t record_count(const struct audit_report *report)
{
    return report->next.seq - report->first_seq;
}

static void add_finding(struct buf *out, const struct audit_report *report)
{
    if (report->standing == AUDIT_ALTERED) {
        buf_format(out, "%s:%" PRIu64 ": ALTERED: %s", report->file, report->bad_line,
                   report->problem.text);
        return;
    }
    buf_format(out, "%s: ", report->file);
    if (report->is_merged)
        buf_format(out, "run %s, merged with others: ", report->run_id);
    if (report->standing == AUDIT_OTHER_KEY) {
        buf_add(out, S("signed by ANOTHER KEY, "));
        audit_public_key_add_text(out, &report->key);
        buf_add(out, S("; if you trust it, pass its audit.pub with --key"));
        return;
    }
    buf_format(out, "intact %s: %" PRIu64 " record%s",
               report->has_seal ? "and sealed" : "but NOT SEALED", record_count(report),
               record_count(report) == 1 ? "" : "s");
    if (report->first_seq)
        buf_format(out, " from number %" PRIu64 " (earlier files were not given)",
                   report->first_seq);
    if (report->unsigned_count)
        buf_format(out, ", the last %" PRIu64 " unsigned", report->unsigned_count);
    if (report->torn_bytes)
        buf_format(out, ", then %zu bytes with no newline", report->torn_bytes);
    buf_format(out, "; head %s", report->next.prev.text);
    if (!report->has_seal)
        buf_add(out, S(". Its run is still going or was killed, or its end was cut off"));
}

static void print_row(struct slice text)
{
    AUTO_BUF struct buf line = {0};

    escape_printable(&line, text);
    puts(buf_string(&line));
}

static void print_text(const struct audit_verifier *verifier, bool lacks_head)
{
    FOR_EACH (report, verifier->reports) {
        AUTO_BUF struct buf finding = {0};

        if (report->standing == AUDIT_UNREADABLE) {
            print_line(PRINT_ERROR, "%s", report->problem.text);
        } else if (report->standing != AUDIT_SEALED || print_is_shown(PRINT_NOTICE)) {
            add_finding(&finding, report);
            print_row(buf_slice(&finding));
        }
    }
    if (lacks_head)
        printf("ALTERED: no intact record has the hash %s: the log was cut short or replaced\n",
               verifier->head.text);
}

static void write_report(struct json_writer *json, const struct audit_report *report)
{
    AUTO_BUF struct buf key = {0};

    json_begin_object(json, NULL);
    json_write_string(json, "file", report->file);
    json_write_string(json, "result", audit_status_name(report->standing));
    if (report->standing >= AUDIT_UNREADABLE) {
        if (report->bad_line)
            json_write_number(json, "line", report->bad_line);
        json_write_string(json, "problem", report->problem.text);
    } else {
        audit_public_key_add_text(&key, &report->key);
        if (report->is_merged)
            json_write_string(json, "merged_run", report->run_id);
        json_write_number(json, "first_seq", report->first_seq);
        json_write_number(json, "records", record_count(report));
        json_write_number(json, "unsigned", report->unsigned_count);
        json_write_number(json, "torn_bytes", report->torn_bytes);
        json_write_string(json, "head", report->next.prev.text);
        json_write_text(json, "public_key", buf_slice(&key));
    }
    json_end_object(json);
}

static void print_json(const struct audit_verifier *verifier, enum audit_status worst)
{
    AUTO_BUF struct buf out = {0};
    struct json_writer json = {.out = &out};

    json_begin_object(&json, NULL);
    json_write_string(&json, "result", audit_status_name(worst));
    if (verifier->head.text[0])
        json_write_bool(&json, "head_found", verifier->head_found);
    json_begin_array(&json, "logs");
    FOR_EACH (report, verifier->reports)
        write_report(&json, report);
    json_end_array(&json);
    json_end_object(&json);
    puts(buf_string(&out));
}

static void verify_all(struct audit_verifier *verifier, const struct arguments *arguments)
{
    struct progress progress = {0};
    struct stat info;

    FOR_EACH (path, arguments->operands)
        progress.total += stat(*path, &info) == 0 ? (uint64_t)info.st_size : 0;
    verifier->on_read = progress_add;
    verifier->observer = &progress;
    FOR_EACH (path, arguments->operands)
        audit_verify_file(verifier, *path);
    verifier->observer = NULL;
    progress_end(&progress);
}

static int run(const struct arguments *arguments)
{
    CLEANUP(audit_verifier_free) struct audit_verifier verifier = {0};
    enum audit_status worst = AUDIT_SEALED;
    struct error error;

    if (arguments->operands.count == 0) {
        print_line(PRINT_ERROR, "name the log to check (see 'keymoat audit verify --help')");
        return STATUS_USAGE;
    }
    if ((arguments->head && !parse_head(arguments->head, &verifier.head, &error)) ||
        !load_key(arguments, &verifier, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    verify_all(&verifier, arguments);
    FOR_EACH (report, verifier.reports)
        worst = MAX(worst, report->standing);

    if (worst == AUDIT_UNSEALED)
        logs_mention_later_files(arguments->operands.items[arguments->operands.count - 1]);

    /* Of what could not be read to its end, we do not know that it lacks the line. */
    bool lacks_head = arguments->head && !verifier.head_found && worst < AUDIT_UNREADABLE;

    if (lacks_head)
        worst = AUDIT_ALTERED;
    if (arguments->json)
        print_json(&verifier, worst);
    else
        print_text(&verifier, lacks_head);
    return statuses[worst];
}

static const struct option_spec options[] = {
    {"key", 0, OPTION_REPEATED, ARGUMENT(public_keys), "PUB",
     "a public key to trust (default: audit.pub in the state folder)"},
    {"head", 0, OPTION_VALUE, ARGUMENT(head), "HASH", "require a line with this SHA-256"},
    {0},
};

const struct command command_audit_verify = {
    .name = "audit verify",
    .operands = "FILE...",
    .summary = "Check that audit logs are whole, unaltered and signed",
    .example = "keymoat audit verify ~/.local/state/keymoat/logs/*",
    .options = {options, state_option_specs, json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = run,
};
