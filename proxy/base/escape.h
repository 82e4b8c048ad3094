/* Quoting, so that bytes which somebody else chose stay text wherever they are shown. */
#pragma once

#include <limits.h>

#include "base/buf.h"

/* Take one well-formed UTF-8 character. Otherwise take one byte, and return -1. */
int32_t utf8_take(struct slice *rest);

/* Any code point, as UTF-8. */
void utf8_add(struct buf *out, int32_t character);

/* For a terminal or a plain-text line. Control characters (newlines too), invisible formatting
 * characters and bytes that are not UTF-8 become \xHH. */
void escape_printable(struct buf *out, struct slice text);

/* A JSON string with its quotes. The same characters become \uXXXX; a stray byte, U+FFFD. */
void escape_json(struct buf *out, struct slice text);

/* How many of the first bytes are printable ASCII that a JSON string holds as it is. */
size_t escape_count_plain_json(struct slice text);

/* One word for a POSIX shell, quoted if it needs to be. */
void escape_shell_word(struct buf *out, struct slice text);

/* The same for a path in a message, which the user may paste. One that is too long is cut. */
struct shell_word {
    char text[PATH_MAX];
};

struct shell_word shell_word_of(const char *path);

/* Finds what was probably meant: start with the misspelt `word`, and offer each valid one. */
struct nearest {
    struct slice word;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
