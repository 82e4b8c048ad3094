/* The index of a long list of rules finds the same rule as a linear scan. */
#include "tests/unit/unit.h"

#include "policy/rule.h"

static void add_path(struct random *random, struct buf *out, const char *const *parts, size_t count)
{
    for (size_t depth = 1 + random_below(random, 4); depth > 0; depth--)
        buf_format(out, "/%s", parts[random_below(random, count)]);
}

static void an_index_finds_the_rule_that_a_scan_would(UNUSED void **state)
{
    static const char *const patterns[] = {"a",  "a",  "b",   "B", "ab",  "*",
                                           "**", "a*", "a**", "",  "a;x", "a%2fb"};
    static const char *const segments[] = {"a", "a", "b", "B", "ab", "", "a;x", "a%2fb", "%61"};
    struct random random = {1};
    unsigned allowed = 0, missed = 0;

    for (int round = 0; round < 200; round++) {
        CLEANUP(rules_free) struct rules rules = {0};
        struct error error;

        while (rules.count <= RULES_UNINDEXED_MAX) {
            AUTO_BUF struct buf text = {0};

            buf_add(&text, random_below(&random, 2) ? S("GET ") : S("PUT "));
            add_path(&random, &text, patterns, COUNT_OF(patterns));
            assert_true(
                rules_add(&rules, buf_slice(&text), (struct source_location){.file = "f"}, &error));
        }
        rules_sort(&rules);

        const struct rules scanned = {.items = rules.items, .count = rules.count};

        for (int i = 0; i < 100; i++) {
            AUTO_BUF struct buf target = {0};
            struct request_view view;

            add_path(&random, &target, segments, COUNT_OF(segments));

            const struct http_head head = {.method = S("GET"), .target = buf_slice(&target)};

            assert_int_equal(request_view_init(&view, &head).reason, REASON_NONE);

            const struct rule *rule = rules_find_allowing(&rules, "GET", &view);

            assert_ptr_equal(rule, rules_find_allowing(&scanned, "GET", &view));
            assert_ptr_equal(rules_find_denying(&rules, &view),
                             rules_find_denying(&scanned, &view));
            ++*(rule ? &allowed : &missed);
        }
    }
    assert_true(allowed > 1000 && missed > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_index_finds_the_rule_that_a_scan_would)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
