#include "ipc/counters.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/print.h"

const struct histogram_bound histogram_bounds[HISTOGRAM_BUCKETS] = {
    {5000, "0.005"},    {10000, "0.01"},      {25000, "0.025"}, {50000, "0.05"},
    {100000, "0.1"},    {250000, "0.25"},     {500000, "0.5"},  {1000000, "1"},
    {2500000, "2.5"},   {10000000, "10"},     {30000000, "30"}, {120000000, "120"},
    {600000000, "600"}, {UINT64_MAX, "+Inf"},
};

void histogram_add(struct histogram *histogram, uint64_t us)
{
    size_t bucket = 0;

    while (us > histogram_bounds[bucket].us)
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_us += us;
}

struct counters *counters_new(struct error *error)
{
    void *memory = mmap(NULL, sizeof(struct counters), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (memory != MAP_FAILED)
        return memory;
    error_errno(error, "cannot map shared memory");
    return NULL;
}

void counters_free(struct counters *counters)
{
    if (counters)
        munmap(counters, sizeof(*counters));
}

struct tenant_counters *counters_of_tenant(struct counters *counters, const char *name)
{
    struct tenant_counters *unused = NULL;

    for (struct tenant_counters *each = counters->tenants;
         each < counters->tenants + COUNT_OF(counters->tenants); each++) {
        if (each->is_used && strncmp(each->name, name, sizeof(each->name)) == 0)
            return each;
        if (!each->is_used && !unused)
            unused = each;
    }
    if (unused) {
        *unused = (struct tenant_counters){0};
        snprintf(unused->name, sizeof(unused->name), "%s", name);
        unused->is_used = true;
    }
    return unused;
}

struct counters_entry *counters_add(struct counters *counters, enum reason reason,
                                    struct slice subject, struct slice advice)
{
    ++*(reason_is_denial(reason) ? &counters->denied : &counters->failed);
    counters->by_reason[reason]++;
    subject = slice_take(&subject, COUNTERS_TEXT_MAX - 1);
    for (struct counters_entry *entry = counters->entries;
         entry < counters->entries + counters->entry_count; entry++) {
        bool is_same = slice_equal(slice_of(entry->subject), subject);

        if (entry->reason == reason &&
            (is_same || (slice_starts(advice, S(COUNTERS_PERMIT)) &&
                         slice_equal(slice_of(entry->advice), advice)))) {
            entry->other_count += !is_same;
            entry->count++;
            return entry;
        }
    }
    if (counters->entry_count == COUNTERS_ENTRIES_MAX)
        return NULL;

    struct counters_entry *entry = &counters->entries[counters->entry_count];

    *entry = (struct counters_entry){.count = 1, .reason = reason};
    snprintf(entry->subject, sizeof(entry->subject), "%.*s", SLICE_ARG(subject));
    if (advice.len < sizeof(entry->advice)) /* half an --allow is worse than none */
        snprintf(entry->advice, sizeof(entry->advice), "%.*s", SLICE_ARG(advice));
    counters->entry_count++;
    return entry;
}

void counters_settle(struct counters_entry *entry)
{
    snprintf(entry->advice, sizeof(entry->advice), "you then allowed it");
}

void counters_add_note(struct counters *counters, struct slice text)
{
    text = slice_take(&text, sizeof(counters->notes[0]) - 1);
    for (size_t i = 0; i < COUNT_OF(counters->notes); i++) {
        if (!counters->notes[i][0])
            memcpy(counters->notes[i], text.ptr, text.len);
        if (slice_equal(slice_of(counters->notes[i]), text))
            return;
    }
}

void counters_print_notes(const struct counters *counters)
{
    for (size_t i = 0; i < COUNT_OF(counters->notes) && counters->notes[i][0]; i++)
        print_line(PRINT_NOTICE, "%.*s", (int)sizeof(counters->notes[i]), counters->notes[i]);
}

void counters_add_quiet(struct counters *counters, enum reason reason)
{
    counters->denied++;
    counters->quiet++;
    counters->by_reason[reason]++;
}

bool counters_suggest_rule(const struct counters *counters)
{
    for (size_t i = 0; i < counters->entry_count && i < COUNTERS_ENTRIES_MAX; i++)
        if (strncmp(counters->entries[i].advice, COUNTERS_PERMIT, strlen(COUNTERS_PERMIT)) == 0)
            return true;
    return false;
}

bool counters_suggest_ssh(const struct counters *counters)
{
    for (size_t i = 0; i < counters->entry_count && i < COUNTERS_ENTRIES_MAX; i++) {
        const char *text = counters->entries[i].advice;
        struct slice advice = {text, strnlen(text, COUNTERS_TEXT_MAX)};

        if (slice_starts(advice, S(COUNTERS_PERMIT "tcp://")) && slice_ends(advice, S(":22")))
            return true;
    }
    return false;
}

static int by_count(const void *a, const void *b)
{
    const struct counters_entry *first = a, *second = b;

    if (first->count != second->count)
        return first->count < second->count ? 1 : -1;
    return strncmp(first->subject, second->subject, COUNTERS_TEXT_MAX);
}

/* A worker wrote all of this, so no count or terminator is taken on trust. */
void counters_print(struct counters *counters)
{
    size_t count =
        counters->entry_count < COUNTERS_ENTRIES_MAX ? counters->entry_count : COUNTERS_ENTRIES_MAX;
    uint64_t denied = counters->denied - counters->quiet, unshown = denied + counters->failed;

    if (unshown == 0)
        return;
    print_line(PRINT_NOTICE, "%" PRIu64 " denied, %" PRIu64 " failed, %" PRIu64 " allowed", denied,
               counters->failed, counters->allowed);
    qsort(counters->entries, count, sizeof(counters->entries[0]), by_count);
    for (size_t i = 0; i < count && (i < COUNTERS_SHOWN_MAX || print_is_shown(PRINT_DETAIL)); i++) {
        const struct counters_entry *entry = &counters->entries[i];

        if (entry->reason == REASON_NONE || entry->reason >= REASON_COUNT)
            continue;
        print_line(PRINT_NOTICE, "%5" PRIu64 " x %.*s%s: %s", entry->count, COUNTERS_TEXT_MAX,
                   entry->subject, entry->other_count ? " and others" : "",
                   reason_info(entry->reason)->name);
        if (entry->advice[0])
            print_line(PRINT_NOTICE, "        %.*s", COUNTERS_TEXT_MAX, entry->advice);
        unshown -= entry->count;
    }
    if (unshown)
        print_line(PRINT_NOTICE, "%5" PRIu64 " more, which the audit log lists", unshown);
}
