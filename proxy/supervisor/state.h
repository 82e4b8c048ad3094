/* All that the supervisor holds: the tenants with their secrets, the CA, the audit log with its
 * key, and its worker. It is the same for `run` and for `serve`.
 *
 * Once the loop runs (main_loop.h), only the disk thread touches the log. */
#pragma once

#include "audit/key.h"
#include "base/print.h"
#include "ca/authority.h"
#include "mint/login_store.h"
#include "supervisor/added_rules.h"
#include "supervisor/control_server.h"
#include "supervisor/log_upkeep.h"
#include "supervisor/monitor.h"
#include "supervisor/questions.h"
#include "supervisor/resolver_files.h"
#include "supervisor/worker_process.h"
#include "worker/setup.h"

struct supervisor_options {
    const char *state_folder, *identity_folder;
    const char *audit_path; /* NULL for a new file in the state folder */
    const char *program;    /* the workload's name, for the log */
    bool keeps_authority;   /* in the identity folder; otherwise the CA lives and dies in memory */
    bool keeps_budgets;     /* in the state folder; otherwise they are this process's own */
    const struct remote *remote; /* the gateway whose CA is trusted instead; or NULL */
    bool names_run;              /* in each record, since its log may be merged with others */
    struct slice labels;         /* KEY=VALUE and a newline, for each */
    unsigned ask_timeout_ms;
    const char *home; /* the name of the private home; NULL for the usual one */
    bool is_login;    /* `keymoat login`: the working folder is empty and temporary */
    bool is_live;     /* a run that its owner can change */
};

/* Zeroed, it can be freed. */
struct supervisor {
    const char *state_folder;
    char *store; /* of a run's project; for a server, a folder that takes its place */
    struct login_places logins;
    bool is_live;

    struct units units;
    struct tenant *tenant;         /* the first, as it was at the start */
    const struct config *config;   /* that tenant's */
    const struct policy *policy;   /* that tenant's */
    const struct keyring *keyring; /* that tenant's */
    struct added_rules added_rules;
    struct authority *authority;

    struct audit_log *log;
    struct audit_key *key;
    struct log_upkeep log_upkeep;
    const char *audit_path; /* of the log's first file */

    struct counters *counters;
    struct resolver_file hosts, resolv_conf;
    struct worker_setup setup; /* the caller adds the frontends */
    struct worker_process worker;
    struct monitor monitor;
    struct questions questions;
    struct control_server control;
    VEC(pid_t) killed; /* children that are yet to be reaped */

    /* For main_loop.c. */
    struct poll_loop loop;
    struct disk_thread disk;
    struct watcher disk_finished;
    const struct main_loop_owner *owner;
    struct watcher signals, log_is_full;
    struct poll_timer upkeep_timer;
    struct disk_job upkeep;
    struct version *upkeep_settings; /* the tenant whose `audit` key that job goes by */
};

/* Call it before anything is loaded: it starts the worker, which must inherit no secret. Free the
 * supervisor whether or not this succeeds. */
MUST_USE bool supervisor_begin(struct supervisor *supervisor, bool marks_sockets,
                               struct error *error);

/* Takes `tenant`, which is the first among `supervisor->units`, or if there are none the only one.
 * The log is begun last, so that a failure here leaves no file behind. */
MUST_USE bool supervisor_open(struct supervisor *supervisor, struct tenant *tenant,
                              const struct supervisor_options *options, struct error *error);

/* From now on a new login serves only the project that has this store. */
void supervisor_enter_project(struct supervisor *supervisor, const char *store);

/* A new one, unless it has opened with one that is kept or a gateway's. */
MUST_USE bool supervisor_make_authority(struct supervisor *supervisor, struct error *error);

/* Announce and record what the run does without (confine/waiver.h). */
MUST_USE bool supervisor_waive(struct supervisor *supervisor, struct slice waivers,
                               struct error *error);

/* On the disk thread: write the records that are queued, or say why not. */
void supervisor_flush_log(struct supervisor *supervisor);

/* When an exclusive job is done (disk_thread.h): fork(), and in the child drop the signing key, and
 * all of keymoat's descriptors but `fd` and those of the log. The child must end with _exit(). */
MUST_USE pid_t supervisor_fork(struct supervisor *supervisor, const char *name, int fd);
MUST_USE pid_t supervisor_fork_with(struct supervisor *supervisor, const char *name, int fd,
                                    int other_fd);

/* Reap the children that have ended. */
void supervisor_reap(struct supervisor *supervisor);

/* End the log, and print its head at that level. The loop must have been closed. */
MUST_USE bool supervisor_seal(struct supervisor *supervisor, int exit_status,
                              enum print_level level, struct error *error);

void supervisor_free(struct supervisor *supervisor);
