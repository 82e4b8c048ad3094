/* Judging a log's decisions again, by another policy. A log holds no header, query or body, so a
 * decision counts as the same only where nothing that is missing could change it. */
#pragma once

#include "base/hash_table.h"
#include "content/dry_run.h"
#include "logs/entry.h"

enum ruling {
    RULING_DENY,
    RULING_ASK,
    RULING_ALLOW,
};

/* Requests that are alike, and would now be treated otherwise. */
struct change {
    struct hash_table_entry link;
    uint64_t count;
    char *request;
    struct added_methods added_methods;
    enum ruling was, now;
    char *lost_credential; /* one that it had, and no service that now allows it has; or NULL */
    enum reason reason;    /* the new verdict's reason */
    const struct service *service; /* the service that now decides, or NULL */
    const struct rule *rule;       /* the rule that now decides, or NULL */
    struct unseen_set unseen;      /* what could still stop it */
    char key[];
};

struct rule_use {
    struct hash_table_entry link;
    const struct rule *rule;
    const struct service *service;
    const struct host *host; /* if the rule is that host's alone */
    const char *list;        /* "allow", "deny" or "ask" */
    bool is_used;            /* some request matched it */
};

struct replay {
    const struct policy *policy;
    const struct session_values *given; /* they outrank a record's own */
    struct session_values session;      /* of the record that is being judged */
    uint64_t same, changed;
    uint64_t unknown;                   /* decisions that depend on what the log lacks */
    uint64_t unknown_for[UNSEEN_COUNT]; /* those of them that wait on a step, by the first one */
    VEC(struct change *) changes;       /* the first LOGS_CHANGES_MAX */
    VEC(struct rule_use) rules;
    struct hash_table change_index, rule_index;
};

void replay_start(struct replay *replay, const struct policy *policy,
                  const struct session_values *given);
void replay_take(struct replay *replay, const struct entry *entry);
void replay_free(struct replay *replay);
