/* The options of `serve --listen`, and the frontend that they ask for. */
#pragma once

#include "cli/command.h"
#include "supervisor/state.h"
#include "supervisor/takeover.h"
#include "supervisor/unit_load.h"

/* Zeroed, it is not listening. */
struct listen_options {
    struct listen_address address;
    struct named_policies policies;
    size_t share_limit;
    struct address_ranges balancers;
    bool takes_plain_socks;
    int diag;
    bool is_open, admits_by_user;
};

extern const struct option_spec listening_option_specs[];

/* Mistakes in the options. With --listen, `source` comes to borrow from `listening`. */
MUST_USE bool listen_options_check(struct listen_options *listening,
                                   const struct arguments *arguments, struct unit_source *source,
                                   struct error *error);

/* Add the frontend to the supervisor's setup, if one was asked for. That borrows from `listening`,
 * but for the listening socket, which is the caller's to close. */
MUST_USE bool listen_options_open(struct listen_options *listening, struct takeover *takeover,
                                  struct error *error);
void listen_options_free(struct listen_options *listening);
