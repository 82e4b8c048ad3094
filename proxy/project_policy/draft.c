#include "project_policy/draft.h"

#include "base/ascii.h"
#include "base/bounds.h"
#include "redact/cursor.h"

static const struct {
    const char *name, *comment;
} keys[DRAFT_KEY_COUNT] = {
    [DRAFT_INCLUDE] = {"include", "Built-in presets. 'keymoat presets' lists them."},
    [DRAFT_ALLOW] = {"allow",
                     "More hosts, and ports of this machine, each written as for --allow."},
    [DRAFT_PUBLISH] = {"publish", "Ports inside that your browser may reach."},
    [DRAFT_SERVICES] = {"services",
                        "Keys that stay outside, and are put into requests to one host."},
};

bool draft_is_plain(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!ascii_is_alnum(text.ptr[i]) && !byte_is_in(i ? "._/-" : "._", text.ptr[i]))
            return false;
    return text.len && text.len <= DRAFT_NAME_MAX;
}

void draft_add(struct policy_draft *draft, enum draft_key key, const char *value,
               const char *origin, const struct hostname *host)
{
    size_t count = 0;

    FOR_EACH (line, *draft) {
        if (line->key == key && strcmp(line->value, value) == 0)
            return;
        count += line->key == key;
    }
    if (count == DRAFT_LINES_MAX)
        return;

    struct draft_line line = {key, mem_strdup(value), mem_strdup(origin),
                              .is_on = key == DRAFT_INCLUDE};

    if (host)
        line.host = *host;
    VEC_PUSH(*draft, line);
}

void draft_remove(struct policy_draft *draft, struct draft_line *line)
{
    free(line->value);
    free(line->origin);
    draft->count--;
    memmove(line, line + 1, (size_t)(draft->items + draft->count - line) * sizeof(*line));
}

/* A service is named after its key, and its host is the only quoted text. */
void draft_describe(const struct draft_line *line, struct buf *out)
{
    struct slice rest = slice_of(line->value), name, between, host;

    if (line->key != DRAFT_SERVICES) {
        buf_format(out, "%s %s", line->key == DRAFT_ALLOW ? "allow" : "publish port", line->value);
        return;
    }
    slice_split(&rest, ':', &name);
    slice_split(&rest, '"', &between);
    slice_split(&rest, '"', &host);
    buf_format(out, "allow any request to %.*s, with the key %.*s", SLICE_ARG(host),
               SLICE_ARG(name));
}

static void write_key(const struct policy_draft *draft, enum draft_key key, struct buf *out)
{
    AUTO_BUF struct buf lines = {0};

    FOR_EACH (line, *draft)
        if (line->key == key)
            buf_format(&lines, "  %s%s%s # %s\n", line->is_on ? "" : "# ",
                       key == DRAFT_SERVICES ? "" : "- ", line->value, line->origin);
    if (key == DRAFT_ALLOW && !buf_len(&lines))
        buf_add(&lines, S("  # - GET docs.example.com\n"));
    if (key == DRAFT_INCLUDE || buf_len(&lines))
        buf_format(out, "\n# %s\n%s:\n%s", keys[key].comment, keys[key].name, buf_string(&lines));
}

void draft_write(const struct policy_draft *draft, struct buf *out)
{
    buf_add(out, S("# What an agent may reach in this project, besides its own model.\n"
                   "# To turn a line on, remove its first '# '. After any edit: keymoat trust\n"
                   "version: 1\n"));
    for (enum draft_key key = 0; key < DRAFT_KEY_COUNT; key++)
        write_key(draft, key, out);
}

void draft_free(struct policy_draft *draft)
{
    while (draft->count)
        draft_remove(draft, &draft->items[draft->count - 1]);
    free(STEAL(draft->items));
}
