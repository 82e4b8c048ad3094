/* Reading a secret from its source. Only the supervisor and its children do this, never a
 * worker. */
#pragma once

#include "base/inputs.h"
#include "creds/secret.h"
#include "policy/credential.h"

struct source_reading {
    struct inputs *inputs; /* the caller may set it, to have files noted there */
    const struct secret_source *source;
    struct secret_text text; /* as UTF-8, without a byte order mark or surrounding white space */
    struct secret_text file; /* all of a dotenv file */
    char *origin;            /* for messages: "the file /a/b" */
};

/* Read a variable, a file or a setting. For a helper, only check that it can be run. On success,
 * `*is_present` is false if the source is unset, absent or empty, and `error` then says which. */
MUST_USE bool source_peek(const struct secret_source *source, struct source_reading *reading,
                          bool *is_present, struct error *error);

/* For messages: "the file /a/b". For free(). */
MUST_USE char *source_describe(const struct secret_source *source);

/* As source_peek(), but a helper is run, and absence is a failure. `cancel_fd` is as in
 * base/spawn.h.
 */
MUST_USE bool source_read(const struct secret_source *source, uint64_t timeout_ms, int cancel_fd,
                          struct source_reading *reading, struct error *error);

/* The same for a file that the caller has opened, as in read_regular(). */
MUST_USE bool source_read_open_file(const struct secret_source *source, int fd, const char *path,
                                    struct source_reading *reading, struct error *error);

/* A reading starts zeroed, and needs this whether or not it was filled. */
void source_reading_wipe(struct source_reading *reading);
#define AUTO_READING CLEANUP(source_reading_wipe)

/* Whether it could give something else the next time. A pipe can be read only once. */
bool source_can_change(const struct secret_source *source);

/* For a source that holds one token. `*secret` stays NULL if it is absent, as in source_peek(). */
MUST_USE bool source_take_secret(const struct secret_source *source, struct inputs *inputs,
                                 struct secret **secret, struct error *error);
