/* The files that a load has read or looked for, each as it was just before. A server loads again
 * when one of them changes, so code that loads reads every file through inputs_read().
 *
 * Files are looked at by name. inotify would miss a ConfigMap, which changes by the swap of a link
 * two levels up, and anything on a network file system. */
#pragma once

#include "base/error.h"
#include "base/pack.h"

/* Zeroed for a file that is absent, and for a pipe, which is never read again. */
struct file_stamp {
    uint64_t device, inode, size, changed_s, changed_ns;
};

struct file_stamp file_stamp_of(const char *path);

struct input {
    char *path;
    struct file_stamp stamp;
    uint64_t content_hash; /* 0 unless its content was noted */
};

/* Zeroed, it is empty. */
struct inputs {
    struct input *items;
    size_t count;
};

/* For a file that is about to be read in some other way. Both do without `inputs` if it is NULL. */
void inputs_note(struct inputs *inputs, const char *path);

/* Once that file has been read. */
void inputs_note_content(struct inputs *inputs, const char *path, struct slice content);

/* As file_read(). */
MUST_USE bool inputs_read(struct inputs *inputs, const char *path, size_t max, struct buf *out,
                          struct error *error);

/* Whether some file was read for both, and gave them different bytes. */
bool inputs_disagree(const struct inputs *a, const struct inputs *b);

void inputs_pack(struct buf *out, const struct inputs *inputs);
void inputs_unpack(struct unpacker *in, struct inputs *inputs);
void inputs_free(struct inputs *inputs);
