/* What the commands that run a proxy read from their options alike. */
#pragma once

#include "cli/command.h"

/* --state, else $XDG_STATE_HOME/keymoat, else ~/.local/state/keymoat. For free(); not created. */
MUST_USE char *state_folder(const struct arguments *arguments, struct error *error);

/* Say where each forge may be written to. */
void print_repositories(const struct policy *policy);

/* Say so if `ssh.hosts` leads round rules on pushes. */
void print_ssh_notice(const struct config *config);

/* The value of `option`, which is `text`; or `usual_ms` if that is NULL. */
MUST_USE bool read_time(const char *option, const char *text, unsigned usual_ms,
                        unsigned *milliseconds, struct error *error);

extern const struct option_spec session_option_specs[];

/* Add each --set. */
MUST_USE bool read_session(const struct arguments *arguments, struct session_values *session,
                           struct error *error);

/* The same, and fail if `policy` would refuse those values. Unless they are to be `complete`, any
 * may be left out. */
MUST_USE bool read_session_for(const struct arguments *arguments, const struct policy *policy,
                               bool complete, struct session_values *session, struct error *error);

/* --ask-timeout, or its default. */
MUST_USE bool ask_timeout(const struct arguments *arguments, unsigned *milliseconds,
                          struct error *error);

/* Append KEY=VALUE and a newline for each --label. */
MUST_USE bool read_labels(const struct arguments *arguments, struct buf *labels,
                          struct error *error);

/* Each option that is given replaces the policy's value in `limits`, even if that is lower. */
MUST_USE bool read_limits(const struct arguments *arguments, struct resource_limits *limits,
                          struct error *error);

/* Whether the options from `run_option_specs` can be given together. */
MUST_USE bool run_options_agree(const struct arguments *arguments, struct error *error);

/* Whether a run with these options is live: by --live, --sealed, or having a terminal. */
bool run_is_live(const struct arguments *arguments);

/* Fill any closed standard descriptor. Otherwise a file of ours would take its number, and receive
 * its output. The stand-ins close on exec, so that the command finds things as they were. */
MUST_USE bool fill_closed_descriptors(void);
