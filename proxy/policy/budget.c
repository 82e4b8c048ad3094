#include "policy/budget.h"

#include "base/resource_limits.h"

/* Parse a duration. A bare unit, such as "min", means one of that unit. */
static bool parse_period(struct slice text, uint64_t *milliseconds)
{
    static const struct {
        const char *word;
        uint64_t seconds;
    } words[] = {
        {"s", 1},       {"sec", 1},  {"second", 1},  {"m", 60},    {"min", 60},
        {"minute", 60}, {"h", 3600}, {"hour", 3600}, {"d", 86400}, {"day", 86400},
    };
    struct error unused;

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (slice_equal_nocase(text, slice_of(words[i].word))) {
            *milliseconds = words[i].seconds * 1000;
            return true;
        }
    }
    return resource_parse(RESOURCE_TIMEOUT, text, milliseconds, &unused) && *milliseconds >= 1000;
}

bool budget_parse(enum budget_kind kind, struct slice text, struct budget *budget,
                  struct error *error)
{
    struct slice period = text, amount;
    bool has_period = slice_split(&period, '/', &amount);
    bool is_valid = kind == BUDGET_UPLOAD
                        ? resource_parse_size(amount, &budget->amount)
                        : slice_to_number(slice_trim(amount), UINT32_MAX, &budget->amount);

    if (!is_valid || (has_period && !parse_period(slice_trim(period), &budget->period_ms)))
        return error_set(
            error,
            "expected an amount, perhaps for each period of 1s or more, such as %s; not '%.*s'",
            kind == BUDGET_UPLOAD ? "50MiB or 1GiB/day" : "600/min or 10000", SLICE_ARG(text));
    budget->text = slice_dup(text);
    return true;
}

static uint64_t *slot(struct spending *spending, uint64_t number)
{
    return &spending->slots[number % COUNT_OF(spending->slots)];
}

static uint64_t sum(const struct spending *spending)
{
    uint64_t total = 0;

    for (size_t i = 0; i < COUNT_OF(spending->slots); i++)
        if (__builtin_add_overflow(total, spending->slots[i], &total))
            return UINT64_MAX;
    return total;
}

/* Two servers' clocks differ a little, so the window never moves back by a little. If the clock has
 * been set back by more than a period, all that is spent counts as spent now. */
static void slide(struct spending *spending, uint64_t newest)
{
    if (spending->newest > newest + BUDGET_SLOTS) {
        uint64_t total = sum(spending);

        *spending = (struct spending){.newest = newest};
        *slot(spending, newest) = total;
    }
    for (size_t i = 1; i <= COUNT_OF(spending->slots) && spending->newest + i <= newest; i++)
        *slot(spending, spending->newest + i) = 0;
    if (newest > spending->newest)
        spending->newest = newest;
}

uint64_t spending_wait(struct spending *spending, const struct budget *budget, uint64_t amount,
                       uint64_t now_ms)
{
    uint64_t slot_ms = budget_slot_ms(budget);

    if (slot_ms)
        slide(spending, now_ms / slot_ms);
    if (amount > budget->amount)
        return BUDGET_NEVER;

    uint64_t total = sum(spending), number = spending->newest;

    if (total <= budget->amount - amount)
        return 0;
    if (!slot_ms)
        return BUDGET_NEVER;
    while (total > budget->amount - amount && number <= spending->newest + BUDGET_SLOTS)
        total -= *slot(spending, ++number);
    return number * slot_ms - now_ms;
}

void spending_add(struct spending *spending, uint64_t amount)
{
    *slot(spending, spending->newest) += amount;
}

uint64_t spending_get(const struct spending *spending, uint64_t number)
{
    return spending->slots[number % COUNT_OF(spending->slots)];
}

void spending_set(struct spending *spending, uint64_t number, uint64_t total)
{
    if (number + BUDGET_SLOTS < spending->newest)
        return;
    slide(spending, number);
    *slot(spending, number) = total;
}
