#include <sys/stat.h>
#include <unistd.h>

#include "store/budget_table.h"
#include "tests/unit/unit.h"

static struct budget_table table_new(void)
{
    struct budget_table table;
    struct error error;

    assert_true(budget_table_open(&table, NULL, &error));
    return table;
}

/* One request, against 1/min. */
static int charge(const struct budget_table *table, uint32_t tenant, uint64_t client)
{
    struct debit debit = {
        .id = {slice_hash((struct slice){(const char *)&client, sizeof(client)}) | 1, tenant},
        .budget = {.amount = 1, .period_ms = 60000},
        .amount = 1,
        .keep_ms = 3600000,
    };

    return (int)budget_table_charge(table, &(struct debits){&debit, 1}).outcome;
}

static off_t size_of(const struct budget_table *table)
{
    struct stat status;

    assert_int_equal(fstat(table->fd, &status), 0);
    return status.st_size;
}

TEST(tenant_that_has_no_more_room_leaves_room_for_others)
{
    struct budget_table table = table_new();
    uint64_t count = 0;

    while (charge(&table, 1, count) == PAYMENT_MADE)
        count++;
    assert_true(count >= BUDGET_ACCOUNTS_MAX);
    assert_int_equal(charge(&table, 1, count), PAYMENT_NO_ROOM);
    for (uint64_t client = 0; client < count; client += 101) {
        assert_int_equal(charge(&table, 1, client), PAYMENT_OVER);
        assert_int_equal(charge(&table, 2, client), PAYMENT_MADE);
    }
    close(table.fd);
}

TEST(accounts_that_lapse_make_room_for_new_ones)
{
    struct budget_table table = table_new();

    for (uint64_t client = 0; client < 20000; client++) {
        if (client % 100 == 0)
            table.clock_offset_ms += 3602000;
        assert_int_equal(charge(&table, 1, client), PAYMENT_MADE);
        assert_int_equal(charge(&table, 1, client), PAYMENT_OVER);
    }
    assert_true(size_of(&table) < 2 * (off_t)MIB);
    close(table.fd);
}

TEST(clock_that_was_set_back_frees_nothing_and_blocks_for_a_period)
{
    struct budget_table table = table_new();

    assert_int_equal(charge(&table, 1, 1), PAYMENT_MADE);
    table.clock_offset_ms -= 30000;
    assert_int_equal(charge(&table, 1, 1), PAYMENT_OVER);
    table.clock_offset_ms -= 86400000;
    assert_int_equal(charge(&table, 1, 1), PAYMENT_OVER);
    table.clock_offset_ms += 62000;
    assert_int_equal(charge(&table, 1, 1), PAYMENT_MADE);
    close(table.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tenant_that_has_no_more_room_leaves_room_for_others),
        cmocka_unit_test(accounts_that_lapse_make_room_for_new_ones),
        cmocka_unit_test(clock_that_was_set_back_frees_nothing_and_blocks_for_a_period),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
