#include "audit/early_lines.h"

#include "base/bounds.h"
#include "base/mem.h"

bool early_lines_add(struct early_lines *lines, struct slice prev, struct slice text,
                     uint64_t number)
{
    size_t size = sizeof(struct early_line) + text.len;

    if (prev.len != sizeof(struct audit_hash) - 1 || hash_table_find(&lines->table, prev) ||
        lines->bytes + size > LOGS_EARLY_MAX)
        return false;

    struct early_line *line = mem_alloc(size);

    memcpy(line->prev.text, prev.ptr, prev.len);
    line->number = number;
    line->text = (struct slice){memcpy(line + 1, text.ptr, text.len), text.len};
    hash_table_add(&lines->table, &line->link, audit_hash_slice(&line->prev));
    lines->bytes += size;
    return true;
}

struct early_line *early_lines_take(struct early_lines *lines, const struct audit_hash *head)
{
    struct hash_table_entry *link = lines->table.oldest;

    if (link && head)
        link = hash_table_find(&lines->table, audit_hash_slice(head));
    if (!link)
        return NULL;

    struct early_line *line = CONTAINER_OF(link, struct early_line, link);

    hash_table_remove(&lines->table, link);
    lines->bytes -= sizeof(*line) + line->text.len;
    return line;
}

void early_lines_free(struct early_lines *lines)
{
    while (lines->table.count)
        free(early_lines_take(lines, NULL));
    hash_table_free(&lines->table);
}
