/* Finding key presses among what a terminal sends. */
#include "tests/unit/unit.h"
#include "tty/keys.h"

static void escape_key_is_found_in_each_encoding(UNUSED void **state)
{
    static const char *const presses[] = {"ab\035", "ab\033[93;5u", "ab\033[93:125;133:1u",
                                          "ab\033[27;5;93~c"};
    static const char *const others[] = {
        "]",           "\033[93u",   "\033[93;7u",   "\033[93;5:3u",
        "\033[?93;5u", "\033[93;5R", "\033[27;5;92~"};

    for (size_t i = 0; i < COUNT_OF(presses); i++)
        assert_int_equal(keys_find_escape(slice_of(presses[i])), 2);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(keys_find_escape(slice_of(others[i])), strlen(others[i]));
}

static void only_a_key_by_itself_counts(UNUSED void **state)
{
    static const char *const pieces[] = {"33", "\033[",  "2", ";",     "3",
                                         "R",  "\033]l", "o", "\033\\"};
    struct sequence_reader reader = {0};

    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        assert_int_equal(keys_take_lone(&reader, slice_of(pieces[i])), 0);
    assert_int_equal(keys_take_lone(&reader, S("2")), '2');
    assert_int_equal(keys_take_lone(&reader, S("o\r")), 'o');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escape_key_is_found_in_each_encoding),
        cmocka_unit_test(only_a_key_by_itself_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
