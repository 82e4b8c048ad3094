/* A first keymoat.yaml in the making: lines that the project's files call for. Those files may be a
 * stranger's, and hold secrets. So a line has only what has been parsed as a host or a port, and
 * names of the plainest characters. Pure. */
#pragma once

#include "base/buf.h"
#include "base/endpoint.h"
#include "base/mem.h"

enum draft_key {
    DRAFT_INCLUDE,
    DRAFT_ALLOW,
    DRAFT_PUBLISH,
    DRAFT_SERVICES,
    DRAFT_KEY_COUNT
};

struct draft_line {
    enum draft_key key;
    char *value;
    char *origin;         /* where it was found */
    struct hostname host; /* the one that it opens; empty if there is none */
    bool is_on;           /* Otherwise it is written as a comment. */
};

struct policy_draft {
    struct draft_line *items;
    size_t count;
};

/* Whether `text` is short, and means nothing to YAML, a shell or a terminal. */
bool draft_is_plain(struct slice text);

/* Unless it is there already, or its key has enough lines. Only a preset is on. `host` may be NULL.
 */
void draft_add(struct policy_draft *draft, enum draft_key key, const char *value,
               const char *origin, const struct hostname *host);
void draft_remove(struct policy_draft *draft, struct draft_line *line);

/* What turning on a line other than a preset's does, in words. */
void draft_describe(const struct draft_line *line, struct buf *out);

void draft_write(const struct policy_draft *draft, struct buf *out);
void draft_free(struct policy_draft *draft);
