#include "audit/backlog.h"

#include "base/bounds.h"
#include "json/reader.h"

/* With its quotes; or empty. A label or a session's key may have that name too. */
static struct slice verdict_of(struct slice line)
{
    while (json_peek(&line)) {
        struct slice name = json_take(&line), value = json_take(&line);

        if (slice_equal(name, S("\"verdict\"")))
            return value;
    }
    return S("");
}

size_t audit_backlog_keep(struct audit_backlog *backlog, struct slice lines)
{
    size_t kept = 0;

    for (struct slice line; slice_split(&lines, '\n', &line);) {
        struct slice verdict = verdict_of(line);
        size_t room = verdict.len ? AUDIT_BACKLOG_MAX / 2 : AUDIT_BACKLOG_MAX;

        if (slice_equal(verdict, S("\"allow\"")))
            continue;
        if (buf_len(&backlog->lines) + line.len >= room) {
            backlog->lost++;
            continue;
        }
        buf_add(&backlog->lines, line);
        buf_add_byte(&backlog->lines, '\n');
        kept++;
    }
    return kept;
}

struct slice audit_backlog_front(const struct audit_backlog *backlog)
{
    struct slice rest = buf_slice(&backlog->lines), front = {rest.ptr, 0}, line;

    while (front.len < AUDIT_BACKLOG_STEP && slice_split(&rest, '\n', &line))
        front.len += line.len + 1;
    return front;
}

size_t audit_backlog_drop(struct audit_backlog *backlog, size_t len)
{
    size_t count = 0;

    for (struct slice rest = {buf_slice(&backlog->lines).ptr, len}, line;
         slice_split(&rest, '\n', &line);)
        count++;
    buf_consume(&backlog->lines, len);
    return count;
}
