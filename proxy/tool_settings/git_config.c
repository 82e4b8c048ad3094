#include "tool_settings/git_config.h"

#include "base/ascii.h"
#include "base/mem.h"

static void add_quoted(struct buf *out, struct slice text)
{
    buf_add_byte(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '"' || text.ptr[i] == '\\' || text.ptr[i] == '\n')
            buf_add_byte(out, '\\');
        buf_add_byte(out, (char)(text.ptr[i] == '\n' ? 'n' : text.ptr[i]));
    }
    buf_add_byte(out, '"');
}

void git_config_add(struct buf *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');

    buf_format(out, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buf_add_byte(out, ' ');
        add_quoted(out, (struct slice){first + 1, (size_t)(last - first - 1)});
    }
    buf_format(out, "]\n\t%s%s", last + 1, value ? " = " : "");
    if (value)
        add_quoted(out, slice_of(value));
    buf_add_byte(out, '\n');
}

void git_config_add_failure(struct buf *out, const char *line)
{
    buf_add(out, S("printf '%s\\n' '"));
    for (; *line; line++)
        buf_add(out, *line == '\'' ? S("'\\''") : (struct slice){line, 1});
    buf_add(out, S("' >&2; exit 1 #"));
}

void git_config_include(struct buf *out, struct slice config, const char *path)
{
    AUTO_FREE char *opening = mem_format("[include]\n\tpath = %s\n", path);

    slice_skip(&config, S("\xef\xbb\xbf"));
    if (!slice_starts(config, slice_of(opening)))
        buf_add(out, slice_of(opening));
    buf_add(out, config);
}

/* With the lines that continue it, and without the last newline. */
static struct slice take_entry(struct slice *rest)
{
    struct slice entry = {rest->ptr, 0}, line;
    bool is_quoted = false, continues = true;

    while (continues && rest->len) {
        slice_split(rest, '\n', &line);
        entry.len = (size_t)(line.ptr - entry.ptr) + line.len;
        line.len -= slice_ends(line, S("\r"));
        continues = false;
        for (size_t i = 0; i < line.len; i++) {
            if (!is_quoted && (line.ptr[i] == '#' || line.ptr[i] == ';'))
                break;
            if (line.ptr[i] == '\\')
                continues = ++i == line.len;
            else if (line.ptr[i] == '"')
                is_quoted = !is_quoted;
        }
    }
    return entry;
}

static bool sets(struct slice entry, const char *name)
{
    size_t len = 0;

    entry = slice_trim(entry);
    while (len < entry.len && (ascii_is_alnum(entry.ptr[len]) || entry.ptr[len] == '-'))
        len++;
    return slice_equal_nocase(slice_take(&entry, len), slice_of(name));
}

static void add_as_comment(struct buf *out, struct slice entry)
{
    for (struct slice line; entry.len;) {
        slice_split(&entry, '\n', &line);
        buf_format(out, "# replaced: %.*s\n", SLICE_ARG(slice_trim(line)));
    }
}

/* An entry may follow its section's header on the same line. */
static void add_without(struct buf *out, struct slice config, const char *name, struct slice record)
{
    for (bool is_user = false; config.len;) {
        struct slice whole = take_entry(&config), entry = slice_trim(whole), header = {0};

        if (slice_starts(entry, S("["))) {
            header = slice_take(&entry, slice_find(entry, ']') + 1);
            is_user = slice_equal_nocase(header, S("[user]"));
        }
        if (is_user && sets(entry, name)) {
            buf_format(out, "%.*s%s", SLICE_ARG(header), header.len ? "\n" : "");
            add_as_comment(out, entry);
        } else if (!slice_starts(whole, record)) {
            buf_add(out, whole);
            buf_add_byte(out, '\n');
        }
    }
}

void git_config_follow_user(struct buf *out, struct slice config, const char *name,
                            const char *value)
{
    AUTO_FREE char *key = mem_format("user.%s", name);
    AUTO_FREE char *opening = mem_format("# keymoat: outside, %s is ", key);
    AUTO_BUF struct buf record = {0};

    buf_format(&record, "\n%s", opening);
    if (value)
        add_quoted(&record, slice_of(value));
    if (slice_contains(config, buf_slice(&record)) == (value != NULL)) {
        buf_add(out, config);
        return;
    }
    add_without(out, config, name, slice_of(opening));
    if (value) {
        buf_format(out, "%s\n", buf_string(&record));
        git_config_add(out, key, value);
    }
}
