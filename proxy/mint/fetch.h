/* Making a credential's next lease. Unless binding_is_quick(), this has a process to itself. */
#pragma once

#include "audit/log.h"
#include "creds/lease.h"
#include "mint/login_store.h"
#include "tenant/tenant.h"

struct root;

struct fetch {
    struct tenant *tenant;
    const struct binding *binding;
    struct audit_log *log;
    const char *state_folder;
    struct login_places logins;
    struct slice refused;          /* a secret that a server has turned down; may be empty */
    struct session_values session; /* for a binding that is_per_session */
    int inotify;                   /* for the folders of sessions' files; or -1 */
    int asker;                     /* the monitor call's socket */
};

/* Send the asker a lease, or the reason that there is none. */
void fetch_answer(const struct fetch *fetch);

/* Read the present value of a long-lived secret from which the binding's tokens are minted. If its
 * source is a helper, that is run. */
MUST_USE bool fetch_root(const struct fetch *fetch, const struct root *root,
                         struct source_reading *reading, struct error *error);

/* Write a `secret` record, at once. */
MUST_USE bool fetch_record(const struct fetch *fetch, const char *event, const char *detail,
                           struct error *error);
