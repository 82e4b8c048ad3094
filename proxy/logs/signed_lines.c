#include "logs/signed_lines.h"

#include "base/mem.h"

/* A line that has its place in a chain. */
struct line {
    struct hash_table_entry link;
    struct line *previous;
    const struct line *first; /* of its chain */
    size_t unclaimed;
    bool is_signed;
    struct audit_hash hash;
};

static struct line *line_of(struct hash_table_entry *link)
{
    return link ? CONTAINER_OF(link, struct line, link) : NULL;
}

static void on_link(void *observer, struct slice prev, const struct audit_hash *hash,
                    bool is_trusted_signature)
{
    struct hash_table *table = &((struct signed_lines *)observer)->table;
    struct line *line = line_of(hash_table_find(table, audit_hash_slice(hash)));

    if (!line) {
        line = mem_alloc(sizeof(*line));
        line->hash = *hash;
        line->previous = line_of(hash_table_find(table, prev));
        line->first = line->previous ? line->previous->first : line;
        hash_table_add(table, &line->link, audit_hash_slice(&line->hash));
    }
    line->unclaimed++;
    for (; is_trusted_signature && line && !line->is_signed; line = line->previous)
        line->is_signed = true;
}

void signed_lines_observe(struct signed_lines *lines, struct audit_verifier *verifier)
{
    verifier->on_link = on_link;
    verifier->observer = lines;
}

/* The first line of its chain, or NULL if it does not pass. */
static const struct line *claim(struct signed_lines *lines, struct slice text)
{
    struct audit_link after = {0};

    audit_link_advance(&after, text);

    struct line *line = line_of(hash_table_find(&lines->table, audit_hash_slice(&after.prev)));

    if (!line || !line->is_signed || !line->unclaimed)
        return NULL;
    line->unclaimed--;
    return line->first;
}

bool signed_lines_claim(struct signed_lines *lines, const struct entry *entry)
{
    const struct line *chain = claim(lines, entry->line);

    return chain && (!entry->result_line.len || claim(lines, entry->result_line) == chain);
}

void signed_lines_free(struct signed_lines *lines)
{
    for (struct hash_table_entry *link = lines->table.oldest, *next; link; link = next) {
        next = link->newer;
        free(line_of(link));
    }
    hash_table_free(&lines->table);
}
