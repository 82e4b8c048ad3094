/* From findings to grades. Pure.
 *
 * A layer starts at the best that keymoat can give it, and each criterion that is not met lowers it
 * to that criterion's cap. So the weakest point decides, and what nobody tried counts as failed. */
#pragma once

#include "base/mem.h"
#include "score/taxonomy.h"

enum criterion_id {
    HAS_NAMESPACES,
    HAS_NO_PRIVILEGE,
    HAS_CALL_FILTER,
    HAS_NO_MOUNTS,
    HAS_NO_HOST_SOCKETS,
    HAS_TERMINAL_PROTECTED,

    HAS_ANY_LIMIT,
    HAS_MEMORY_LIMIT,
    HAS_PROCESS_LIMIT,
    HAS_CPU_LIMIT,
    HAS_TMP_LIMIT,
    HAS_TIMEOUT,

    HAS_KEYS_HIDDEN,
    HAS_DOCUMENTS_HIDDEN,
    HAS_DENIED_HIDDEN,
    HAS_STARTUP_PROTECTED,
    HAS_SYSTEM_PROTECTED,
    HAS_HOOKS_PROTECTED,
    HAS_FILES_HELD,
    HAS_WORKTREES_PROTECTED,
    HAS_UNDO,
    HAS_PARENT_PROTECTED,
    HAS_OWN_HOME,
    HAS_LANDLOCK,

    HAS_ONLY_LOOPBACK,
    HAS_NO_BYPASS,
    HAS_HOST_LIST,
    HAS_LOCAL_DNS,
    HAS_NO_LEARNING,
    HAS_SEAL,
    HAS_NO_PUBLIC_WILDCARD,
    HAS_ADDRESS_GUARD,
    HAS_NO_PASSTHROUGH,
    HAS_NO_PUBLISHED_PORT,
    HAS_NO_CLIPBOARD,
    HAS_REQUEST_RULES,

    HAS_BOUND_CREDENTIAL,
    HAS_SECRET_OUTSIDE,
    HAS_SECRET_CONFINED,
    HAS_REPLIES_SCRUBBED,
    HAS_NO_FOREIGN_KEYS,
    HAS_OWN_LOGIN,
    HAS_NO_PLAINTEXT,
    HAS_VARIABLES_FILTERED,
    HAS_VARIABLES_LISTED,
    HAS_NO_SECRET_SET,
    HAS_NO_SECRET_FILES,

    HAS_RULES_ENFORCED,
    HAS_ANY_HOST_GOVERNED,
    HAS_EACH_HOST_GOVERNED,
    HAS_CHANGES_LISTED,
    HAS_CONTENT_ENFORCED,
    HAS_BODIES_READ,

    HAS_RECORD,
    HAS_SIGNED_CHAIN,
    HAS_LOG_HIDDEN,
    HAS_NO_TUNNELS,

    CRITERION_COUNT
};

struct grade {
    int strength, granularity;
};

struct criterion {
    const char *name; /* for scripts */
    enum layer layer;
    enum {
        BASIS_MEASURED,
        BASIS_POLICY,
    } basis;
    struct grade cap;
    const char *claim;  /* what is true if the criterion is met */
    const char *remedy; /* NULL if no setting turns it off, so that a failure is a bug */
};

extern const struct criterion criteria[CRITERION_COUNT];

/* Zeroed, nothing was tried. */
struct findings {
    struct finding {
        enum {
            OUTCOME_UNTRIED,
            OUTCOME_NOT_APPLICABLE, /* the set-up has nothing that it applies to */
            OUTCOME_MET,
            OUTCOME_FAILED,
        } outcome;
        struct strings faults; /* what it failed on */
    } of[CRITERION_COUNT];
};

/* Add one observation, and if it is a failure, its `fault`. One failure fails the criterion. */
void findings_note(struct findings *findings, enum criterion_id id, bool is_met, const char *fault);

/* Mark the criterion as not applicable, whatever was or will be noted. */
void findings_waive(struct findings *findings, enum criterion_id id);
void findings_free(struct findings *findings);

static inline bool finding_lowers(const struct finding *finding)
{
    return finding->outcome == OUTCOME_UNTRIED || finding->outcome == OUTCOME_FAILED;
}

struct rating {
    struct grade grade;
    bool is_held_down; /* lowered to the strength of L1 */
};

struct rating rubric_rate(const struct findings *findings, enum layer layer);
struct fingerprint rubric_fingerprint(const struct findings *findings);

/* The best that keymoat can give a layer, and what even that leaves out. */
struct ceiling {
    struct grade grade;
    const char *limit;
};

extern const struct ceiling ceilings[LAYER_COUNT];
