/* keymoat audit show: a log as a table, or as JSON for other programs. */
#include <stdio.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/print.h"
#include "cli/logs.h"
#include "logs/export.h"
#include "logs/query.h"
#include "logs/table.h"

struct showing {
    struct log_query query;
    void (*export)(struct buf *out, const struct entry *entry); /* NULL for the table */
    struct log_table table;
    struct buf line;
};

static void showing_free(struct showing *showing)
{
    log_query_free(&showing->query);
    buf_free(&showing->line);
}

static void show(void *owner, const struct entry *entry)
{
    struct showing *showing = owner;
    struct buf *line = &showing->line;

    if (!log_query_passes(&showing->query, entry) || (showing->export && entry->is_under_way))
        return;
    buf_clear(line);
    if (showing->export)
        showing->export(line, entry);
    else
        log_table_add(&showing->table, line, entry);
    fwrite(buf_slice(line).ptr, 1, buf_len(line), stdout);
}

static bool flush(UNUSED void *owner)
{
    return fflush(stdout) == 0;
}

static bool wants_colour(void)
{
    return isatty(STDOUT_FILENO) && !slice_of(getenv("NO_COLOR")).len &&
           !slice_equal(slice_of(getenv("TERM")), S("dumb"));
}

static bool read_options(const struct arguments *arguments, struct showing *showing,
                         struct error *error)
{
    const char *format = arguments->format ? arguments->format : arguments->json ? "json" : "table";

    if (strcmp(format, "json") == 0)
        showing->export = export_add_json;
    else if (strcmp(format, "otlp") == 0)
        showing->export = export_add_otlp;
    else if (strcmp(format, "table") != 0)
        return error_set(error, "--format is table, json or otlp, not '%.64s'", format);
    else if (arguments->json)
        return error_set(error, "--json and --format table contradict each other; give one");
    FOR_EACH (host, arguments->hosts)
        if (!log_query_add_host(&showing->query, slice_of(*host), error))
            return false;
    showing->query.policy = arguments->token_policy;
    showing->query.client = arguments->client;
    showing->query.only_denied = arguments->denied;
    return !arguments->since ||
           log_query_set_since(&showing->query, slice_of(arguments->since), time(NULL), error);
}

static int run(const struct arguments *arguments)
{
    CLEANUP(showing_free) struct showing showing = {.table.has_colour = wants_colour()};
    CLEANUP(strings_free) struct strings files = {0};
    const struct reader reader = {&files, show, &showing, arguments->follow ? flush : NULL};
    struct error error;

    if (!read_options(arguments, &showing, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return STATUS_USAGE;
    }
    if (!logs_find(arguments, &files) || logs_read(&reader, &error) != READ_WHOLE)
        return STATUS_USAGE;
    if (!showing.export && !buf_len(&showing.line))
        print_line(PRINT_NOTICE, "nothing in the log matches");
    return 0;
}

static const struct option_spec options[] = {
    {"follow", 'f', OPTION_FLAG, ARGUMENT(follow), NULL, "wait for more, until the run ends"},
    {"denied", 0, OPTION_FLAG, ARGUMENT(denied), NULL, "only what was denied"},
    {"host", 0, OPTION_REPEATED, ARGUMENT(hosts), "NAME", "only this host, or '*.domain'"},
    {"policy", 0, OPTION_VALUE, ARGUMENT(token_policy), "NAME", "only this policy of a gateway"},
    {"client", 0, OPTION_VALUE, ARGUMENT(client), "NAME", "only this client of a gateway"},
    {"since", 0, OPTION_VALUE, ARGUMENT(since), "TIME",
     "only from this time, such as 10m, 2030-01-02 or 2030-01-02T03:04:05Z"},
    {"format", 0, OPTION_VALUE, ARGUMENT(format), "table|json|otlp",
     "a table (the default), JSON, or records for OpenTelemetry"},
    {0},
};

const struct command command_audit_show = {
    .name = "audit show",
    .operands = "[FILE...]",
    .summary = "List what an audit log holds; by default, the latest run's",
    .example = "keymoat audit show --denied --since 10m",
    .options = {options, state_option_specs, json_option_specs},
    .usage_status = STATUS_USAGE,
    .run = run,
};
