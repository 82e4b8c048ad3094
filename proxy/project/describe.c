#include "project/describe.h"

#include <unistd.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/path.h"
#include "base/print.h"
#include "project/git.h"
#include "project/host_file.h"

const char *change_verb(const struct change *change)
{
    return !change->before.mode ? "added" : !change->after.mode ? "removed" : "changed";
}

const char *change_path(const struct record *record, const struct change *change)
{
    return path_is_within(change->path, record->top) && strcmp(change->path, record->top) != 0
               ? change->path + strlen(record->top) + 1
               : change->path;
}

static bool is_folder(const struct change *change)
{
    return !file_has_content(&change->before) && !file_has_content(&change->after) &&
           (S_ISDIR(change->before.mode) || S_ISDIR(change->after.mode));
}

bool change_is_listed(const struct changes *changes, const struct change *change)
{
    bool has_next = change + 1 < changes->items + changes->count;

    return !(change->after.flags & FILE_MINOR) &&
           !(is_folder(change) && has_next && path_is_within(change[1].path, change->path));
}

bool change_has_diff(const struct changes *changes, const struct change *change)
{
    uint32_t flags = change->before.flags | change->after.flags;

    return change_is_listed(changes, change) && !is_folder(change) &&
           (!(flags & FILE_IN_GIT) || flags & (FILE_HELD | FILE_REF) ||
            strcmp(path_name(change->path), "HEAD") == 0);
}

void describe_change(struct buf *out, const struct record *record, const struct change *change)
{
    buf_format(out, "  %-8s ", change_verb(change));
    escape_printable(out, slice_of(change_path(record, change)));
    buf_add(out, is_folder(change) ? S("/\n") : S("\n"));
}

static void add_line(struct buf *out, struct slice line)
{
    struct slice part;

    while (slice_split(&line, '\t', &part)) {
        escape_printable(out, part);
        buf_add_byte(out, '\t');
    }
    escape_printable(out, part);
    buf_add_byte(out, '\n');
}

/* Even a binary content is compared as text, so that a NUL cannot keep a line from being seen. */
bool describe_hunks(struct buf *out, const char *scratch, struct slice old, struct slice new)
{
    AUTO_FREE char *first = mem_format("%s/old.%d", scratch, getpid());
    AUTO_FREE char *second = mem_format("%s/new.%d", scratch, getpid());
    const char *const arguments[] = {"git",    "diff", "--no-index", "--no-color", "--no-ext-diff",
                                     "--text", "--",   first,        second,       NULL};
    AUTO_BUF struct buf diff = {0};
    struct error ignored;
    int status =
        file_replace_unsynced(first, old, &ignored) && file_replace_unsynced(second, new, &ignored)
            ? git_run(&(struct git_call){.arguments = arguments}, 4 * HELD_FILE_MAX, &diff)
            : -1;
    bool has_begun = false;

    unlink(first);
    unlink(second);
    for (struct slice rest = buf_slice(&diff), line; slice_split(&rest, '\n', &line);)
        if ((has_begun |= slice_starts(line, S("@@"))))
            add_line(out, line);
    return status == 0 || status == 1;
}

static void add_header(struct buf *out, const char *sign, const char *path, mode_t mode,
                       mode_t other)
{
    buf_format(out, "%s", sign);
    escape_printable(out, slice_of(mode ? path : "/dev/null"));
    if (S_ISLNK(mode))
        buf_add(out, S("\t(a link)"));
    else if (mode && (other ? other != mode : mode & S_IXUSR))
        buf_format(out, "\t(mode %04o)", mode & ALLPERMS);
    buf_add_byte(out, '\n');
}

static bool is_binary(const struct buf *content)
{
    return slice_contains(buf_slice(content), S("\0"));
}

void describe_diff(struct buf *out, struct store *store, const struct record *record,
                   const struct change *change)
{
    const char *path = change_path(record, change);
    AUTO_BUF struct buf old = {0}, new = {0};

    add_header(out, "--- ", path, change->before.mode, change->after.mode);
    add_header(out, "+++ ", path, change->after.mode, change->before.mode);
    if (!packs_read(&store->packs, &change->before, HELD_FILE_MAX, &old) ||
        !(change->after.pack || !file_has_content(&change->after)
              ? packs_read(&store->packs, &change->after, HELD_FILE_MAX, &new)
              : host_file_read(change->path, HELD_FILE_MAX, &new)))
        buf_add(out, S("(too large, or not saved)\n"));
    else if (!(change->after.flags & FILE_HELD) && (is_binary(&old) || is_binary(&new)))
        buf_add(out, S("(binary)\n"));
    else if (!describe_hunks(out, store->folder, buf_slice(&old), buf_slice(&new)))
        buf_add(out, S("(cannot be compared; is git installed?)\n"));
}

void describe_held(const struct record *record)
{
    if (!record->held.count)
        return;
    print_line(PRINT_ERROR,
               "programs outside the sandbox obey these files, so their changes are held:");
    for (size_t i = 0; i < record->held.count && i < REPORT_LINES_MAX; i++)
        print_line(PRINT_ERROR, "  %-8s %s", change_verb(&record->held.items[i]),
                   change_path(record, &record->held.items[i]));
    if (record->held.count > REPORT_LINES_MAX)
        print_line(PRINT_ERROR, "  and %zu more", record->held.count - REPORT_LINES_MAX);
    print_line(PRINT_ERROR,
               "'keymoat changes --diff' shows them, and 'keymoat accept' applies them");
}
