/* The kinds of audit record. Each function queues one for audit_log_flush(). A NULL string, an
 * empty slice and REASON_NONE are left out. Any text is safe to pass. */
#pragma once

#include "audit/caller.h"
#include "audit/log.h"
#include "audit/settings.h"
#include "base/endpoint.h"
#include "base/reason.h"

/* What is shown in place of a path or a host name that holds a secret. */
#define PATH_WITHHELD "/[withheld]"
#define HOST_WITHHELD "withheld.invalid"

/* From this revision of the format on, a decision that has no `added_methods` had none. */
#define AUDIT_REVISION_METHODS 1
#define AUDIT_REVISION         AUDIT_REVISION_METHODS

struct audit_start {
    const char *run_id, *policy_hash, *program;
    const struct audit_settings *settings;
};

struct audit_decision {
    uint64_t id;
    const struct endpoint *endpoint; /* NULL if the request named no valid one */
    struct slice method;
    struct slice added_methods; /* with commas between */
    struct slice target;        /* its query is never logged */
    bool allow;
    enum reason reason;
    const char *service, *rule, *credential;
    const struct audit_caller *caller; /* or NULL */
    struct slice content;              /* the refs, operations or tools that a content rule saw */
};

struct audit_result {
    uint64_t id;
    unsigned status; /* 0 if there was no response */
    uint64_t bytes_up, bytes_down, duration_us;
    const struct address *upstream; /* NULL if none was dialled */
    enum reason reason;
    enum cut_by cut;
    uint64_t restarted_as;      /* the id under which a new policy judged it again, or 0 */
    struct slice added_methods; /* all of them, if the body added one after the decision */
};

struct audit_secret {
    const char *event;
    const uint64_t *request_id; /* or NULL */
    const char *service, *credential, *detail;
};

struct audit_approval {
    uint64_t id;
    const char *answer, *by, *service, *rule;
    const struct audit_caller *caller; /* or NULL */
};

/* What was found of an earlier run that died. */
struct audit_recovered {
    const char *run_id;
    const char *file;             /* its last file, or NULL if that is gone or was a pipe */
    const struct audit_link *end; /* what would have followed its last whole line; or NULL */
    uint64_t torn_bytes;
};

struct audit_end {
    int exit_status;
    uint64_t allowed, denied, failed;
};

/* Append the members that tell a server's records from other servers', for audit_log_set_stamp().
 * `labels` has KEY=VALUE and a newline for each. */
void audit_stamp_compose(struct buf *out, const char *run_id, struct slice labels);

void audit_record_start(struct audit_log *log, const struct audit_start *start,
                        const struct audit_key *key);
void audit_record_request(struct audit_log *log, const struct audit_decision *decision);
void audit_record_connect(struct audit_log *log, const struct audit_decision *decision);
void audit_record_result(struct audit_log *log, const struct audit_result *result);
void audit_record_secret(struct audit_log *log, const struct audit_secret *secret);
void audit_record_approval(struct audit_log *log, const struct audit_approval *approval);
void audit_record_dns(struct audit_log *log, struct slice name);
void audit_record_end(struct audit_log *log, const struct audit_end *end);

/* Records of this type, such as "SRV", are about to be looked up for the workload. */
void audit_record_lookup(struct audit_log *log, struct slice name, const char *record_type);

/* The run does without a protection, as --best-effort lets it. */
void audit_record_waiver(struct audit_log *log, struct slice feature, struct slice cause);

/* A secret or hidden file was saved outside, and could be read until it was masked again. */
void audit_record_exposure(struct audit_log *log, const char *file);

/* The SSH agent has signed git's `hash`, or a login, with `key`; or has not, for a `cause`. What is
 * empty or NULL is left out. */
struct audit_signature {
    struct slice key, hash, user;
    const struct endpoint *host;
    struct slice host_key;
    const char *cause;
};

void audit_record_signature(struct audit_log *log, const struct audit_signature *signature);

/* The run lets unlisted names through, to write a policy in `file`. */
void audit_record_learn(struct audit_log *log, const char *file);

/* The run's owner can change it. */
void audit_record_live(struct audit_log *log);

/* The owner has added an --allow, for one request or for the rest of the run. */
void audit_record_allow(struct audit_log *log, const char *rule, bool is_once);

/* A port on the host's loopback leads to one on the workload's. */
void audit_record_publish(struct audit_log *log, uint16_t host_port, uint16_t port);

/* `keymoat exec` starts this program in the sandbox. */
void audit_record_exec(struct audit_log *log, const char *program);

/* One for each of a gateway's named policies, after the start. */
void audit_record_policy(struct audit_log *log, const char *name, const char *policy_hash);

#define AUDIT_PART_TOKENS      "tokens"
#define AUDIT_PART_ADMIT       "admit"
#define AUDIT_PART_CERTIFICATE "certificate"
#define AUDIT_PART_CA          "ca"

struct audit_reload {
    const char *policy;      /* the name of the one that was loaded, where clients choose by name */
    const char *part;        /* what was loaded, if it was not a policy */
    const char *policy_hash; /* now in force */
    const char *error;       /* why what was in force has been kept */
    bool is_removed;         /* the policy has left --policy-dir */
};

void audit_record_reload(struct audit_log *log, const struct audit_reload *reload);

/* For signer.c, as the first record of a new file. */
void audit_record_continue(struct audit_log *log, const struct audit_start *start,
                           const struct audit_key *key);

void audit_record_recovered(struct audit_log *log, const struct audit_recovered *recovered);

/* Retention has removed a file of that run's. */
void audit_record_pruned(struct audit_log *log, const char *run_id, const char *file);

/* A worker ended unasked with this wait status, and another takes its place. */
void audit_record_worker_lost(struct audit_log *log, int wait_status);
