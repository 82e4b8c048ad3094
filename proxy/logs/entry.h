/* A record of an audit log, as its readers want it: decoded, and a decision joined to its result.
 * A log may come from anywhere, so all of its text is as untrusted as the workload's. */
#pragma once

#include "base/buf.h"
#include "base/reason.h"
#include "policy/test_request.h"
#include "json/reader.h"

enum outcome {
    OUTCOME_NONE, /* it is no decision */
    OUTCOME_ALLOWED,
    OUTCOME_DENIED, /* at once, or later, as when its address was refused */
    OUTCOME_FAILED,
};

const char *outcome_name(enum outcome outcome);

/* What a reader's owner remembers of each run. It starts zeroed. */
struct run_notes {
    bool is_opened;     /* its first record has been seen */
    bool is_own_policy; /* it has had no policy but the one that is replayed */
    bool notes_methods; /* a record with no `added_methods` had none */
};

/* Zeroed, it is ready for entry_parse(). */
struct entry {
    struct json_flat members;       /* all of them, whether or not this version knows them */
    struct slice line, result_line; /* as they were read; the second may be empty */
    struct slice type;
    uint64_t time_us; /* since 1970; 0 if it has none */
    enum outcome outcome;
    bool was_asked;      /* an `approval` record came before it */
    bool is_under_way;   /* it will come again, with its result */
    struct slice run_id; /* of the chain that it is in */
    struct run_notes *run_notes;
    bool is_merged; /* other runs' entries come between those of its own */
    struct buf storage[2];
};

/* Without the byte order mark or carriage return that a copy may have gained. */
struct slice entry_trim_line(struct slice line);

/* Only `entry->line` borrows. NULL, or static text that says what is wrong with the line. */
MUST_USE const char *entry_parse(struct entry *entry, struct slice line);

/* Add the members of a `result` record that the decision lacks, or that replace its own. */
void entry_join(struct entry *decision, const struct entry *result);
void entry_free(struct entry *entry);

/* Empty, or 0, if it is absent. */
struct slice entry_text(const struct entry *entry, const char *name);
uint64_t entry_number(const struct entry *entry, const char *name);
bool entry_has(const struct entry *entry, const char *name);

bool entry_is(const struct entry *entry, const char *type);

/* Whether the verdict was to allow it, whatever happened afterwards. */
bool entry_was_let_through(const struct entry *entry);

/* REASON_NONE also for one that this version does not know. */
enum reason entry_reason(const struct entry *entry);

/* What a decision was about, for judging it again. False if the record does not say, or
 * withholds a part of it. */
MUST_USE bool entry_to_test_request(const struct entry *entry, struct test_request *request);

/* Where a decision's traffic was going, as a policy lists it. */
void entry_add_origin(struct buf *out, const struct entry *entry);

/* `name=value` for each member that has no usual place in a table, with spaces between. */
void entry_add_remarks(struct buf *out, const struct entry *entry);

/* The same, less those among `names`, which have spaces between. */
void entry_add_remarks_except(struct buf *out, const struct entry *entry, struct slice names);

/* Its run's labels, in the same form. */
void entry_add_labels(struct buf *out, const struct entry *entry);
