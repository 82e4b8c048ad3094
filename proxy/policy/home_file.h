/* Text that a policy puts in the workload's private home. */
#pragma once

#include "base/buf.h"
#include "base/mem.h"
#include "policy/source_location.h"

struct home_file {
    char *path; /* relative to the home; entries with the same path are joined */
    char *text; /* may hold {placeholder:VARIABLE} */
    char *with; /* the entry applies only if this variable has a placeholder; or NULL */
    bool once;  /* a file that exists is left as it is */
    struct source_location place;
};

/* Whether `path` is relative, and stays within the home. */
bool home_file_is_path(struct slice path);

/* `placeholders` is a list of NAME=value. */
bool home_file_applies(const struct home_file *file, const struct strings *placeholders);

/* Append the text. False if `placeholders` lacks one that it needs. */
MUST_USE bool home_file_fill_in(struct buf *out, const struct home_file *file,
                                const struct strings *placeholders);

/* The same for a variable of `env.set`, as NAME=value. `*is_filled` says whether it names any
 * placeholder. Such a variable may have the name of the one that holds the secret outside. */
MUST_USE bool home_file_fill_in_variable(struct buf *out, const char *variable,
                                         const struct strings *placeholders, bool *is_filled);

/* VARIABLE:N stands for the last N characters of a placeholder. Take N off, or return SIZE_MAX. */
size_t home_file_take_length(struct slice *variable);

/* Take the text up to and including the next {placeholder:VARIABLE}. If there is none, put all the
 * rest in `before` and return false. */
static inline bool home_file_split(struct slice *rest, struct slice *before, struct slice *variable)
{
    *before = (struct slice){rest->ptr, 0};
    while (rest->len) {
        if (slice_skip(rest, S("{placeholder:"))) {
            slice_split(rest, '}', variable);
            return true;
        }
        before->len += slice_take(rest, 1).len;
    }
    return false;
}
