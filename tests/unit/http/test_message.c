#include "tests/unit/unit.h"

#include "http/message.h"

#define FIELD(name, value)       \
    {                            \
        S(name), S(value), false \
    }

TEST(fields_are_found_and_removed_in_any_letter_case)
{
    struct http_field items[] = {FIELD("A", "1"), FIELD("Ab", "2"), FIELD("a", "3"),
                                 FIELD("C", "4")};
    struct http_fields fields = {items, COUNT_OF(items)};

    assert_ptr_equal(http_fields_find(&fields, S("a")), &items[0]);
    http_fields_remove(&fields, S("a"));
    assert_null(http_fields_find(&fields, S("a")));
    assert_int_equal(fields.count, 2);
    assert_slice_equal(items[0].value, "2");
    assert_slice_equal(items[1].value, "4");
}

TEST(list_holds_whole_tokens)
{
    assert_true(http_list_contains(S("keep-alive,,\tUpgrade "), S("upgrade")));
    assert_false(http_list_contains(S("upgraded, no upgrade"), S("upgrade")));
}

TEST(tokens_and_values_have_the_characters_of_rfc_9110)
{
    for (int byte = 0; byte < 256; byte++) {
        struct slice text = {&(char){(char)byte}, 1};
        bool visible = byte > 0x20 && byte < 0x7f;

        assert_int_equal(http_is_token(text), visible && !strchr("\"(),/:;<=>?@[\\]{}", byte));
        assert_int_equal(http_is_field_value(text),
                         visible || byte == ' ' || byte == '\t' || byte >= 0x80);
    }
    assert_false(http_is_token(S("")));
}

TEST(a_byte_counts_wherever_it_is_in_a_value)
{
    for (int byte = 0; byte < 256; byte++) {
        for (size_t at = 0; at < 20; at++) {
            char value[] = "a longer \x80value\xff ~ !!";

            value[at] = (char)byte;
            assert_int_equal(http_is_field_value((struct slice){value, 20}),
                             http_is_field_value((struct slice){value + at, 1}));
        }
    }
}

TEST(path_ends_at_the_first_question_mark)
{
    assert_slice_equal(http_target_path(S("/a%3f?b?c")), "/a%3f");
    assert_slice_equal(http_target_path(S("/a")), "/a");
}

TEST(copy_outlives_the_original)
{
    char text[] = "abcdefg";
    struct http_field field = {{text + 5, 1}, {text + 6, 1}, true};
    struct http_head head = {.method = {text, 1},
                             .authority = {text + 1, 1},
                             .target = {text + 2, 1},
                             .phrase = {text + 3, 1},
                             .upgrade = {text + 4, 1},
                             .fields = {&field, 1},
                             .length = 7};
    AUTO_FREE struct http_head *copy = http_head_copy(&head);

    explicit_bzero(text, sizeof(text));
    explicit_bzero(&field, sizeof(field));
    assert_slice_equal(copy->method, "a");
    assert_slice_equal(copy->authority, "b");
    assert_slice_equal(copy->target, "c");
    assert_slice_equal(copy->phrase, "d");
    assert_slice_equal(copy->upgrade, "e");
    assert_slice_equal(copy->fields.items[0].name, "f");
    assert_slice_equal(copy->fields.items[0].value, "g");
    assert_true(copy->fields.items[0].secret);
    assert_int_equal(copy->length, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_found_and_removed_in_any_letter_case),
        cmocka_unit_test(list_holds_whole_tokens),
        cmocka_unit_test(tokens_and_values_have_the_characters_of_rfc_9110),
        cmocka_unit_test(a_byte_counts_wherever_it_is_in_a_value),
        cmocka_unit_test(path_ends_at_the_first_question_mark),
        cmocka_unit_test(copy_outlives_the_original),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
