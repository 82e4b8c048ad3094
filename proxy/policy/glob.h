/* Path patterns. `*` matches within one segment, and `**` across segments. A `**` that is a whole
 * segment may also match no segment at all. `%2A` matches a literal star. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "policy/session_values.h"

/* The decoded pattern, in which control bytes stand for the wildcards. */
struct glob {
    char *code;
    size_t len;
    bool has_references; /* each {session:KEY} in it stands for a value, and not for itself */
    bool is_lower_case;  /* so values are put in lower case too */
};

MUST_USE bool glob_compile(struct slice pattern, struct glob *glob, struct error *error);

/* Compile a pattern for text that is not a path. It must have no control character. Nothing is
 * decoded, and a slash is never optional. If `is_loose`, the pattern is put in lower case, and `*`
 * counts as `**`. */
MUST_USE struct glob glob_of_text(struct slice pattern, bool is_loose);

/* The same pattern, in lower case and with no doubled or trailing slash. */
MUST_USE struct glob glob_fold(const struct glob *glob);
void glob_free(struct glob *glob);

/* The pattern's leading whole segments that have no wildcard. Every match begins with them. */
struct slice glob_literal_prefix(const struct glob *glob);

/* Never backtracks: at worst, one step for each pair of pattern byte and path byte. */
bool glob_matches(const struct glob *glob, struct slice path);

/* The same, with the session's values as literal text in the place of any references. `session` may
 * be NULL. Doubt counts against a request: a value that is not set matches anything if the pattern
 * `denies`, and otherwise nothing. */
bool glob_matches_for(const struct glob *glob, struct slice path,
                      const struct session_values *session, bool denies);

/* Whether some text matches both. They come from glob_of_text(). */
bool globs_overlap(const struct glob *a, const struct glob *b);

/* Append the pattern that matches this decoded path alone. */
void glob_add_literal(struct buf *out, struct slice path);
