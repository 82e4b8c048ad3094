/* Finding any of many secrets in one pass that reads only a part of the text. Pure.
 *
 * The index holds each run of 8 bytes, or gram, within a window at the end of each term. With a
 * window of 32 bytes, any text that holds a term has one of its grams at a multiple of 25, so only
 * those places are looked up. The shortest term decides the size of the window.
 *
 * A lookup that finds a gram takes longer than one that does not, and a workload can time that. So
 * the grams come from the end of a term, where no well-known prefix gives a guess its start, and
 * the hash has a random key. */
#pragma once

#include "base/slice.h"

enum letter_case {
    CASE_EXACT,
    CASE_ANY,
};

struct term_index;

/* Borrows the bytes of the terms. NULL if there is none, or one is shorter than a gram. One that
 * `is_brief` serves a single request, and is smaller and a little slower. */
MUST_USE struct term_index *term_index_new(const struct slice *terms, size_t count, bool is_brief);
void term_index_free(struct term_index *index);

struct term_match {
    size_t term;  /* its position among those that were indexed */
    size_t start; /* in the text */
    size_t next;  /* where the search goes on */
};

/* Find the next match. Zero `match` to begin. */
MUST_USE bool term_index_next(const struct term_index *index, struct slice text,
                              enum letter_case letter_case, struct term_match *match);
