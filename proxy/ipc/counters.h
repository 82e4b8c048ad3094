/* A count of what was allowed and refused, for the summary at exit and for metrics. It lives in
 * memory that the supervisor shares with its workers, and so outlives them. */
#pragma once

#include "base/bounds.h"
#include "base/error.h"
#include "base/reason.h"
#include "base/slice.h"

/* Advice that starts so names a rule. The refusals that one rule would permit share an entry. */
#define COUNTERS_PERMIT "to permit it: --allow "

struct counters_entry {
    uint64_t count;
    enum reason reason;
    char subject[COUNTERS_TEXT_MAX]; /* such as "GET example.com/path" */
    char advice[COUNTERS_TEXT_MAX];
    uint64_t other_count; /* how many of `count` had another subject */
};

enum {
    HISTOGRAM_BUCKETS = 14
};

/* The greatest time in each bucket. */
extern const struct histogram_bound {
    uint64_t us;
    const char *seconds;
} histogram_bounds[HISTOGRAM_BUCKETS];

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS]; /* each without those before it */
    uint64_t sum_us;
};

void histogram_add(struct histogram *histogram, uint64_t us);

struct tenant_counters {
    bool is_used;
    char name[CALLER_NAME_MAX + 1];
    uint64_t by_reason[REASON_COUNT]; /* REASON_NONE counts what was allowed */
    uint64_t bytes_up, bytes_down;
    struct histogram response, duration;
};

struct counters {
    uint64_t allowed, denied, failed;
    uint64_t quiet; /* how many of `denied` were expected, and are left out of the summary */
    uint64_t by_reason[REASON_COUNT];
    uint64_t by_cut[CUT_BY_COUNT];
    uint64_t bytes_up, bytes_down; /* of the requests and tunnels that have ended */
    uint64_t reloads, failed_reloads, lost_workers;
    char notes[COUNTERS_SHOWN_MAX][COUNTERS_TEXT_MAX]; /* the unused are empty */
    size_t entry_count;
    struct counters_entry entries[COUNTERS_ENTRIES_MAX];
    struct tenant_counters tenants[METRICS_TENANTS_MAX]; /* only a gateway touches these */
};

MUST_USE struct counters *counters_new(struct error *error);
void counters_free(struct counters *counters);

/* Those that it has, or new ones; or NULL if there is no room. */
struct tenant_counters *counters_of_tenant(struct counters *counters, const char *name);

/* Count a denial or a failure. Returns its entry, or NULL if there is no room for one. */
struct counters_entry *counters_add(struct counters *counters, enum reason reason,
                                    struct slice subject, struct slice advice);

/* A rule has been added that allows what the entry counts. */
void counters_settle(struct counters_entry *entry);

/* Keep a line for the summary about something that is no request, if there is room. */
void counters_add_note(struct counters *counters, struct slice text);
void counters_print_notes(const struct counters *counters);

/* Count a denial that a `quiet` rule expects. */
void counters_add_quiet(struct counters *counters, enum reason reason);

/* Whether the summary suggests an --allow. */
bool counters_suggest_rule(const struct counters *counters);
bool counters_suggest_ssh(const struct counters *counters); /* one for a tunnel to SSH's port */

/* Print the summary. Call it once no worker is running. */
void counters_print(struct counters *counters);
