#include "run/omissions.h"

#include "base/bounds.h"
#include "base/escape.h"
#include "base/exit_status.h"
#include "base/print.h"
#include "request/denials_file.h"

void omissions_post(const struct view_builder *builder, int denials)
{
    FOR_EACH (omission, builder->omissions) {
        AUTO_BUF struct buf printable = {0};

        escape_printable(&printable, slice_of(omission->text));
        denials_file_post(denials, buf_slice(&printable));
    }
}

void omissions_report(const struct view_builder *builder, int status)
{
    if (status == 0 || status == STATUS_RUN_FAILED || status > STATUS_SIGNAL_BASE)
        return;

    size_t count = 0;

    FOR_EACH (omission, builder->omissions)
        if (omission->may_cause_failure && count++ < REPORT_LINES_MAX)
            print_line(PRINT_NOTICE, "%s", omission->text);
}
