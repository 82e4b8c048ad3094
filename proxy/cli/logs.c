#include "cli/logs.h"

#include "base/print.h"
#include "cli/common_options.h"
#include "logs/find_files.h"

void logs_mention_later_files(const char *path)
{
    CLEANUP(strings_free) struct strings later_files = {0};

    log_files_find_later(path, &later_files);
    if (later_files.count)
        print_line(
            PRINT_ERROR,
            "this log was rotated, and goes on in %s%s; name all its files to cover the whole run",
            later_files.items[0], later_files.count > 1 ? " and others" : "");
}

bool logs_find(const struct arguments *arguments, struct strings *files)
{
    struct error error;

    if (arguments->operands.count) {
        log_files_order(arguments->operands.items, files);
        if (!arguments->follow)
            logs_mention_later_files(files->items[files->count - 1]);
        return true;
    }

    AUTO_FREE char *state = state_folder(arguments, &error);

    if (!state || !log_files_find_latest(state, files, &error)) {
        print_line(PRINT_ERROR, "%s", error.text);
        return false;
    }
    FOR_EACH (file, *files)
        print_line(PRINT_DETAIL, "reading %s", *file);
    return true;
}

enum reading logs_read(const struct reader *reader, struct error *error)
{
    enum reading reading = reader_run(reader, error);

    if (reading != READ_WHOLE)
        print_line(PRINT_ERROR, "%s", error->text);
    return reading;
}

bool logs_trust_keys(const struct arguments *arguments, struct audit_verifier *verifier,
                     struct error *error)
{
    FOR_EACH (path, arguments->public_keys) {
        if (!audit_public_key_load(*path, &verifier->trusted, error))
            return false;
        VEC_PUSH(verifier->also_trusted, verifier->trusted);
    }
    return true;
}
