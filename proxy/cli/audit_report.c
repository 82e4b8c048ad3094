/* keymoat audit report: a log as a web page. */
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/print.h"
#include "cli/common_options.h"
#include "cli/logs.h"
#include "logs/find_files.h"
#include "logs/report.h"

enum {
    STATUS_ALTERED = 1
};

static bool check_paths(const char *output, const struct strings *files, struct error *error)
{
    AUTO_FREE char *run_id = log_files_run_of(output);
    struct stat page, log;
    bool exists = strcmp(output, "-") != 0 && lstat(output, &page) == 0;

    if (exists && !S_ISREG(page.st_mode))
        return error_set(error, "%s is a link, a folder or a device; give -o a file, or -", output);
    FOR_EACH (file, *files) {
        bool is_there = stat(*file, &log) == 0;

        if (strcmp(*file, "-") == 0 || (is_there && S_ISFIFO(log.st_mode)))
            return error_set(error, "a log is read twice, once to verify it, so save it in a file");
        if (exists &&
            (run_id || (is_there && log.st_dev == page.st_dev && log.st_ino == page.st_ino)))
            return error_set(error, "%s is an audit log; give -o another name", output);
    }
    return true;
}

/* A stranger's log still gets a page, which says that its key is unknown. */
static bool load_key(const struct arguments *arguments, struct audit_verifier *verifier,
                     struct error *error)
{
    AUTO_FREE char *folder = arguments->public_keys.count ? NULL : state_folder(arguments, error);
    AUTO_FREE char *usual = folder ? mem_format("%s/audit.pub", folder) : NULL;

    if (usual && !audit_public_key_load(usual, &verifier->trusted, error))
        verifier->trusted = (struct audit_public_key){0};
    return logs_trust_keys(arguments, verifier, error);
}

static bool save(const char *output, struct slice page, struct error *error)
{
    if (strcmp(output, "-") != 0)
        return file_replace(output, page, 0600, error);
    fwrite(page.ptr, 1, page.len, stdout);
    return true;
}

static void take(void *report, const struct entry *entry)
{
    report_take(report, entry);
}

static int fail(const char *text)
{
    print_line(PRINT_ERROR, "%s", text);
    return STATUS_USAGE;
}

static int run(const struct arguments *arguments)
{
    CLEANUP(audit_verifier_free) struct audit_verifier verifier = {0};
    CLEANUP(strings_free) struct strings files = {0};
    CLEANUP(report_free) struct report report = {0};
    AUTO_BUF struct buf page = {0};
    enum audit_status worst = AUDIT_SEALED;
    struct error error;

    if (!arguments->output)
        return fail("name the page to write, as in: -o report.html");
    if (!logs_find(arguments, &files))
        return STATUS_USAGE;
    if (!check_paths(arguments->output, &files, &error) || !load_key(arguments, &verifier, &error))
        return fail(error.text);

    /* Verifying comes first, so that what a live log gains meanwhile is never shown as sealed. */
    signed_lines_observe(&report.signed_lines, &verifier);
    FOR_EACH (file, files)
        audit_verify_file(&verifier, *file);
    FOR_EACH (chain, verifier.reports)
        worst = MAX(worst, chain->standing);

    enum reading reading = logs_read(&(struct reader){&files, take, &report, NULL}, &error);

    if (reading == READ_FAILED)
        return STATUS_USAGE;
    report_add_page(&page, &report, &verifier, reading == READ_WHOLE ? NULL : error.text);
    if (!save(arguments->output, buf_slice(&page), &error))
        return fail(error.text);
    if (worst == AUDIT_ALTERED)
        print_line(PRINT_ERROR, "the log has been ALTERED; the page says where");
    else if (worst != AUDIT_SEALED)
        print_line(PRINT_NOTICE,
                   "the log does not verify as sealed with your key; the page says why");
    return worst == AUDIT_ALTERED ? STATUS_ALTERED : 0;
}

static const struct option_spec options[] = {
    {"output", 'o', OPTION_VALUE, ARGUMENT(output), "FILE",
     "the page to write, or - for standard output"},
    {"key", 0, OPTION_REPEATED, ARGUMENT(public_keys), "PUB",
     "a public key to trust (default: audit.pub in the state folder)"},
    {0},
};

const struct command command_audit_report = {
    .name = "audit report",
    .operands = "[FILE...]",
    .summary = "Verify an audit log, and write one web page of what it holds",
    .example = "keymoat audit report audit.jsonl -o report.html",
    .options = {options, state_option_specs},
    .usage_status = STATUS_USAGE,
    .run = run,
};
