/* Reading the file of one session's secret, in the supervisor. */
#pragma once

#include "creds/source.h"
#include "policy/session_values.h"

/* As source_read(), for a source_is_per_session(). `session` has been checked against the policy.
 * No link is followed out of the folder in which the values begin, nor out of the file's own.
 *
 * That last folder is first added to `inotify`, so no later change is missed. `*watch` is then its
 * number there, or stays 0 if it cannot be watched. */
MUST_USE bool session_file_read(const struct secret_source *source,
                                const struct session_values *session, int inotify, unsigned *watch,
                                struct source_reading *reading, struct error *error);
