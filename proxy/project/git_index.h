/* The entries of git's index: gitformat-index(5). Pure, but for git_index_load(). */
#pragma once

#include "base/buf.h"
#include "base/mem.h"

enum {
    GIT_SHA1_SIZE = 20,
    GIT_SHA256_SIZE = 32,
    GIT_MODE_GITLINK = 0160000,
};

struct git_index_entry {
    size_t at, name_at; /* in `bytes` and `names` */
};

struct git_index {
    struct buf bytes, names;
    size_t id_size;
    VEC(struct git_index_entry) entries;
    size_t entries_end; /* in `bytes` */
    bool is_whole;      /* it could all be read, and leaves no entry to another file */
};

/* It borrows from its index. */
struct git_index_item {
    const char *name;
    struct slice id;
    uint32_t mode, size;
    unsigned stage;  /* 0 unless it is in conflict */
    bool is_skipped; /* skip-worktree */
};

struct git_index_items {
    struct git_index_item *items;
    size_t count;
};

/* The size of an object's id in this repository. */
size_t git_id_size(const char *repository);

/* Fill in the entries from `bytes` and `id_size`. What is damaged is left out. */
void git_index_parse(struct git_index *index);

/* An index that cannot be read is empty. */
void git_index_load(struct git_index *index, const char *git_folder, const char *repository);
void git_index_free(struct git_index *index);

/* Whether it is whole, is in order, and has no name that leads out of the checkout or into .git. */
bool git_index_is_sound(const struct git_index *index);

/* Past the last, it is zeroed. */
struct git_index_item git_index_item(const struct git_index *index, size_t i);

/* The number of the first entry that does not come before `path`. */
size_t git_index_seek(const struct git_index *index, const char *path);

/* Append an index of `items`, which are sorted, with no times and no marks. */
void git_index_write(struct buf *out, const struct git_index_items *items, size_t id_size);

/* Append a whole `index`, with skip-worktree set or cleared for `names`. */
void git_index_write_skipping(struct buf *out, const struct git_index *index,
                              const struct strings *names, bool is_skipped);

/* Whether it has the file `path`, or any in the folder `path`. */
bool git_index_has(const struct git_index *index, const char *path);

/* Whether it has the file `path` with this size and time, so that git takes it as unchanged. */
bool git_index_has_as(const struct git_index *index, const char *path, uint64_t size,
                      uint64_t modified_ns);

/* Add the paths of its submodules. */
void git_index_list_gitlinks(const struct git_index *index, struct strings *paths);

/* Whether both have the same paths, modes and contents. */
bool git_index_equal(const struct git_index *a, const struct git_index *b);
