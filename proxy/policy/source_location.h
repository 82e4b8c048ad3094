/* Where something was written, and errors that say so. */
#pragma once

#include "base/error.h"

/* A file, a preset, or an option such as "--allow" (line 0). */
struct source_location {
    const char *file;
    unsigned line, column;
};

struct source_location_text {
    char text[512];
};

/* `file:line:column`, or just the option. */
struct source_location_text source_location_format(struct source_location place);

/* Whether it is in a built-in preset. */
bool source_location_is_preset(struct source_location place);

/* Set an error that starts with `place`. source_location_prefix() does so to an error that is
 * already set. Both return false. */
bool source_location_error(struct source_location place, struct error *error, const char *format,
                           ...) PRINTF(3, 4);
bool source_location_prefix(struct source_location place, struct error *error);

/* SLICE_ARG() for text that an error quotes, cut so that the rest of the message still fits. */
#define EXCERPT_ARG(slice) \
    (int)((slice).len < 160 ? (slice).len : 160), (slice).len ? (slice).ptr : ""
