#include "logs/pairing.h"

#include "base/bounds.h"
#include "base/mem.h"

/* A decision that awaits its result. */
struct held {
    struct hash_table_entry link;
    uint64_t id;
    unsigned waits;
    bool was_asked;
    char line[];
};

struct run {
    struct hash_table_entry link;
    struct hash_table held;
    struct audit_link next;
    struct run_notes notes;
    uint64_t asked_id; /* of the last approval, whose request is the next decision */
    bool is_named;     /* by each of its records */
    bool has_ended;
    char id[];
};

static struct held *held_of(struct hash_table_entry *link)
{
    return link ? CONTAINER_OF(link, struct held, link) : NULL;
}

static struct run *run_of(struct hash_table_entry *link)
{
    return link ? CONTAINER_OF(link, struct run, link) : NULL;
}

/* Decisions and their results. */

static void deliver(struct pairing *pairing, struct run *run, struct entry *entry)
{
    struct run_notes none = {0};

    entry->run_id = run ? run->link.key : S("");
    entry->run_notes = run ? &run->notes : &none;
    entry->is_merged = pairing->is_merged;
    pairing->take(pairing->owner, entry);
    entry->run_notes = NULL;
}

static struct entry *parse_again(struct entry *entry, struct slice line)
{
    if (entry_parse(entry, line))
        abort();
    return entry;
}

static struct entry *parse_held(struct pairing *pairing, const struct held *held)
{
    parse_again(&pairing->decision, slice_of(held->line))->was_asked = held->was_asked;
    return &pairing->decision;
}

static void release(struct pairing *pairing, struct run *run, struct held *held,
                    const struct entry *result)
{
    struct entry *decision = parse_held(pairing, held);

    if (result)
        entry_join(decision, result);
    deliver(pairing, run, decision);
    hash_table_remove(&run->held, &held->link);
    pairing->held_count--;
    free(held);
}

static void release_all(struct pairing *pairing, struct run *run)
{
    while (run->held.oldest)
        release(pairing, run, held_of(run->held.oldest), NULL);
}

static struct slice key_of(const uint64_t *id)
{
    return (struct slice){(const char *)id, sizeof(*id)};
}

static void hold(struct pairing *pairing, struct run *run, uint64_t id, struct slice line)
{
    struct held *held = mem_alloc(sizeof(*held) + line.len + 1);
    struct held *same_id = held_of(hash_table_find(&run->held, key_of(&id)));

    if (same_id)
        release(pairing, run, same_id, NULL);
    held->id = id;
    held->was_asked = pairing->entry.was_asked;
    memcpy(held->line, line.ptr, line.len);
    hash_table_add(&run->held, &held->link, key_of(&held->id));
    if (++pairing->held_count > LOGS_HELD_MAX)
        release(pairing, run, held_of(run->held.oldest), NULL);
}

/* Runs. */

static void end_run(struct pairing *pairing, struct run *run)
{
    release_all(pairing, run);
    pairing->open_count -= !run->has_ended;
    run->has_ended = true;
}

static void forget_run(struct pairing *pairing, struct run *run)
{
    end_run(pairing, run);
    hash_table_remove(&pairing->runs, &run->link);
    hash_table_free(&run->held);
    free(run);
}

static void deliver_early_lines(struct pairing *pairing)
{
    while (pairing->early.table.count) {
        AUTO_FREE struct early_line *line = early_lines_take(&pairing->early, NULL);

        deliver(pairing, NULL, parse_again(&pairing->decision, line->text));
    }
}

static void forget_all(struct pairing *pairing)
{
    while (pairing->runs.oldest)
        forget_run(pairing, run_of(pairing->runs.oldest));
    deliver_early_lines(pairing);
}

static struct run *find_or_add_run(struct pairing *pairing, struct slice id, bool is_alone)
{
    struct run *run = run_of(hash_table_find(&pairing->runs, id));

    if (run)
        return run;
    if (is_alone || !pairing->open_count)
        forget_all(pairing);
    if (pairing->runs.count == LOGS_RUNS_MAX)
        forget_run(pairing, run_of(pairing->runs.oldest));
    pairing->is_merged = pairing->open_count++ > 0;
    run = mem_alloc(sizeof(*run) + id.len + 1);
    hash_table_add(&pairing->runs, &run->link,
                   (struct slice){memcpy(run->id, id.ptr, id.len), id.len});
    return run;
}

static bool is_signature(const struct entry *entry)
{
    return entry_is(entry, "checkpoint") || entry_is(entry, "seal");
}

/* NULL if the entry follows no line that has come. */
static struct run *find_run(struct pairing *pairing, bool begins_file)
{
    const struct entry *entry = &pairing->entry;
    struct run *run = run_of(pairing->runs.newest);

    if (entry_text(entry, "run").len) {
        run = find_or_add_run(pairing, entry_text(entry, "run"), false);
        run->is_named = true;
        return run;
    }

    /* Files that each hold one run are read a run after another. */
    if (entry_is(entry, "start") || entry_is(entry, "continue"))
        return find_or_add_run(pairing, entry_text(entry, "run_id"), begins_file);
    if (!run)
        return is_signature(entry) ? NULL : find_or_add_run(pairing, S(""), true);
    if (!pairing->is_merged && !run->is_named)
        return run;
    while (run && !slice_equal(audit_hash_slice(&run->next.prev), entry_text(entry, "prev")))
        run = run_of(run->link.older);
    return run;
}

static void take_of_run(struct pairing *pairing, struct run *run, struct slice line)
{
    struct entry *entry = &pairing->entry;
    uint64_t id = entry_number(entry, "id");
    struct held *held;

    hash_table_touch(&pairing->runs, &run->link);
    if (!run->is_named)
        audit_link_advance(&run->next, line);
    if (entry_is(entry, "end"))
        end_run(pairing, run);
    else if (entry_is(entry, "worker_lost"))
        release_all(pairing, run);
    entry->was_asked = id && id == run->asked_id;
    if (entry_is(entry, "start") || entry_is(entry, "approval"))
        run->asked_id = id;

    if (entry->outcome == OUTCOME_ALLOWED)
        hold(pairing, run, id, line);
    else if (entry_is(entry, "result") &&
             (held = held_of(hash_table_find(&run->held, key_of(&id)))))
        release(pairing, run, held, entry);
    else if (!is_signature(entry))
        deliver(pairing, run, entry);
}

/* A signature is never early, since its time is taken once all before it is written. */
static void take_unplaced(struct pairing *pairing, struct slice line)
{
    if (is_signature(&pairing->entry) ||
        early_lines_add(&pairing->early, entry_text(&pairing->entry, "prev"), line, 0))
        return;
    deliver_early_lines(pairing);
    deliver(pairing, NULL, &pairing->entry);
}

void pairing_take(struct pairing *pairing, struct slice line, bool begins_file)
{
    struct run *run = find_run(pairing, begins_file);

    pairing->is_sealed =
        entry_is(&pairing->entry, "seal") && (!pairing->is_merged || !pairing->open_count);
    if (!run) {
        take_unplaced(pairing, line);
        return;
    }
    take_of_run(pairing, run, line);
    for (struct early_line *next; (next = early_lines_take(&pairing->early, &run->next.prev));
         free(next)) {
        parse_again(&pairing->entry, next->text);
        take_of_run(pairing, run, next->text);
    }
}

struct slice pairing_run_id(const struct pairing *pairing)
{
    return pairing->runs.newest ? pairing->runs.newest->key : S("");
}

void pairing_deliver_long_running(struct pairing *pairing)
{
    for (struct run *run = run_of(pairing->runs.oldest); run; run = run_of(run->link.newer)) {
        for (struct hash_table_entry *link = run->held.oldest; link; link = link->newer) {
            if (++held_of(link)->waits == LOGS_LINGER_MS / LOGS_FOLLOW_MS) {
                parse_held(pairing, held_of(link))->is_under_way = true;
                deliver(pairing, run, &pairing->decision);
            }
        }
    }
}

void pairing_finish(struct pairing *pairing)
{
    forget_all(pairing);
    hash_table_free(&pairing->runs);
    early_lines_free(&pairing->early);
    entry_free(&pairing->entry);
    entry_free(&pairing->decision);
}
