/* The workload's view of the file system, as data. A path shows what the innermost entry at or
 * above it says, and what no entry covers does not exist. /proc, /dev and SANDBOX_FOLDER are
 * always there. */
#pragma once

#include "base/path.h"

enum view_kind {
    VIEW_READ,    /* the host's file or folder, read-only; with a `source`, that one */
    VIEW_WRITE,   /* the same, writable */
    VIEW_HOME,    /* the host's folder `source`, which is keymoat's to arrange */
    VIEW_COPY,    /* the host's file, folder or link `source`, as writable as what it replaces */
    VIEW_EMPTY,   /* a read-only folder, with nothing in it but the entries below it */
    VIEW_SCRATCH, /* an empty folder in memory, with mode 1777 */
    VIEW_PRIVATE, /* the same, with mode 0700 */
    VIEW_MASK,    /* something that cannot be opened; with any `source`, an empty file */

    /* These cover nothing. */
    VIEW_LINK, /* a link to `source` */
    VIEW_PIN,  /* the host's folder or link cannot be renamed or removed */

    VIEW_KINDS,
};

struct view_entry {
    enum view_kind kind;
    char *path;   /* absolute, with no link before its last part */
    char *source; /* or NULL */
};

struct view {
    struct view_entry *items;
    size_t count;
};

/* Copies the strings. It replaces an entry that covers the same path. */
void view_add(struct view *view, enum view_kind kind, const char *path, const char *source);

/* Add the links that a path passes through, so that its end can be reached by the same name as
 * outside. */
void view_add_links(struct view *view, const struct resolved_path *resolved);

/* Add the host's programs, libraries and settings, and empty temporary folders. */
void view_add_system(struct view *view);

/* The entry that decides what `path` shows; and the one that decides for its folder. Or NULL. */
const struct view_entry *view_at(const struct view *view, const char *path);
const struct view_entry *view_above(const struct view *view, const char *path);

static inline bool view_is_hosts(const struct view_entry *entry)
{
    return entry && (entry->kind == VIEW_READ || entry->kind == VIEW_WRITE);
}

static inline bool view_is_writable(const struct view_entry *entry)
{
    return entry && entry->kind == VIEW_WRITE;
}

/* Whether it shows something else of the host's in the path's place. */
static inline bool view_is_substitute(const struct view_entry *entry)
{
    return view_is_hosts(entry) && entry->source;
}

/* Whether the sandbox needs `path` for itself, so that the host's cannot be shown there. */
bool view_is_reserved(const char *path);

/* Put folders before their contents, and drop what is masked or would change nothing. */
void view_finish(struct view *view);
void view_free(struct view *view);
