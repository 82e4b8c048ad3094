/* Policies as people save them, and files that are no policies. */
#include <uchar.h>

#include "config/preset.h"
#include "tests/unit/config/fixture.h"

static void assert_means_the_same(struct slice bytes)
{
    write_bytes("p.yaml", bytes);

    AUTO_POLICY struct policy *policy = LOAD(.policies = {"p.yaml"});

    assert_outcome(policy, "POST a.test/x", "allow");
    assert_outcome(policy, "PUT a.test/x", "request_not_allowed");
    assert_string_equal(judge(policy, "a.test/x").rule->text, "GET,POST /x");
}

TEST(every_usual_spelling_means_the_same)
{
    static const char *const texts[] = {
        "services:\n  s:\n    hosts: [a.test]\n    allow:\n      - GET,POST /x\n",
        "\xef\xbb\xbfservices:\r\n  s:\r\n    hosts: A.Test.\r\n    allow: post, get  /x\r\n\r\n",
        "services:\r  s:\r    hosts: HTTPS://a.test:443/\r    allow: GET,POST\t/x",
        "{\n\t\"version\": 1,\n\t\"services\":{\"s\":{\"hosts\":[\"a.test\"],\"allow\":[\"GET,POST "
        "\\/x\"]}}\n}",
        "---\nservices:\n  s:\n    hosts: ' a.test '\n    deny:\n    allow: |\n      GET,POST "
        "/x\n---\n",
        "services:\n  r: {hosts: b.test, allow: &rules ['GET,POST /x']}\n  s: {hosts: a.test, "
        "allow: *rules}",
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_means_the_same(slice_of(texts[i]));
}

TEST(utf16_in_either_order)
{
    static const char16_t text[] =
        u"\uFEFFname: \u00e9\U0001F511\r\nservices: {s: {hosts: a.test, allow: 'GET,POST /x'}}";

    for (size_t form = 0; form < 2; form++) {
        AUTO_BUF struct buf bytes = {0};

        for (size_t i = 0; text[i]; i++) {
            buf_add_byte(&bytes, (char)(text[i] >> (form ? 8 : 0)));
            buf_add_byte(&bytes, (char)(text[i] >> (form ? 0 : 8)));
        }
        assert_means_the_same(buf_slice(&bytes));

        AUTO_POLICY struct policy *policy = LOAD(.policies = {"p.yaml"});

        assert_string_equal(policy->name, "\xc3\xa9\xf0\x9f\x94\x91");
    }
}

TEST(other_encodings_and_hidden_characters_are_refused_at_their_place)
{
    static const struct {
        struct slice bytes;
        const char *message;
    } cases[] = {
        {S_INIT("\xff\xfe\0\0#\0\0\0"), "p.yaml:1:1: this looks like UTF-32"},
        {S_INIT("\0\0\xfe\xff\0\0\0#"), "p.yaml:1:1: this looks like UTF-32"},
        {S_INIT("#\0\n\0"), "UTF-16 with no byte order mark; save the file as UTF-8"},
        {S_INIT("\xff\xfe#\0\r\0\n\0#\0\x00\xd8#\0"), "p.yaml:2:2: this is not valid UTF-16"},
        {S_INIT("\xfe\xff\0#\0\n\0#\0\xe9\x20\x28"), "p.yaml:2:3: this is YAML"},
        {S_INIT("\xff\xfe%\0T\0A\0G\0"), "p.yaml:1:1: YAML tags"},
        {S_INIT("#\r#\xc3\xa9\xc2\x85name: hidden"), "p.yaml:2:3: this is YAML"},
        {S_INIT("#\r%TAG ! x"), "p.yaml:2:1: YAML tags"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_bytes("p.yaml", cases[i].bytes);
        assert_refused(cases[i].message, .policies = {"p.yaml"});
    }
}

TEST(json_surrogate_pairs)
{
    AUTO_POLICY struct policy *policy =
        LOAD(.text = "{\"name\": \"\\ud83d\\uDD11\\u00e9\\\\ud83d\"}");

    assert_string_equal(policy->name, "\xf0\x9f\x94\x91\xc3\xa9\\ud83d");
}

TEST(an_empty_file_cannot_stand_in_for_denials)
{
    AUTO_POLICY struct policy *alone = LOAD(.text = "");

    assert_outcome(alone, "a.test", "host_not_allowed");
    assert_refused("p.yaml is empty", .text = "", .policies = {"openai"});
    policy_free(LOAD(.text = "# Nothing yet.\nname:\n", .policies = {"openai"}));
}

TEST(the_traps_of_yaml_are_named)
{
    static const char *const cases[][2] = {
        {"services:\n  s:\n    hosts:\n      - *.a.test",
         "p.yaml:4:9: a value that starts with '*' needs quotes"},
        {"services: {s: {allow: [* /x]}}", "needs quotes"},
        {"name: *absent", "no anchor &absent"},
        {"name: &a [*a]", "no anchor &a"},
        {"services:\n\ts: {}", "p.yaml:2:1: YAML does not allow a tab"},
        {"services:\n  s:\n    hosts: a.test\n\tallow: all",
         "p.yaml:4:1: YAML does not allow a tab"},
        {"name: a\r\nname: b", "p.yaml:2:1: duplicate key 'name', first on line 1"},
        {"name: a\n---\nname: b", "p.yaml:2:1: a second document"},
        {"services: {s: {allow: [!/admin ]}}", "tags are not supported"},
        {"%TAG ! x\n---\nname: a", "tags are not supported"},
        {"services: {s: {<<: {}}}", "merge keys"},
        {"name: \"a\\0b\"", "control character"},
        {"name: a\n# caf\xe9\n", "p.yaml:2:6: this is not valid UTF-8"},
        {"name: a\x1b", "p.yaml:1:8: this is YAML"},
        {"# comment\xe2\x80\xa8name: hidden", "U+2028"},
        {"services:\n\xc2\xa0\xc2\xa0s: {}", "no-break"},
        {"name: 'open\n", "bad YAML"},
        {"version:\xc2\xa0"
         "1\nname: a",
         "p.yaml:1:1: this line has no-break"},
        {"```yaml\nname: a\n```", "Markdown fence"},
        {"// mine\n{\n\"name\": \"a\"}", "p.yaml:1:1: a comment starts with '#'"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][1], .text = cases[i][0]);
}

TEST(limits_are_enforced)
{
    AUTO_BUF struct buf deep = {0}, bomb = {0};

    for (int i = 0; i < 100000; i++)
        buf_add_byte(&deep, '[');
    assert_refused("p.yaml:1:17: lists and mappings nest deeper", .text = buf_string(&deep));

    buf_add(&bomb, S("k0: &a0 [x, x]\n"));
    for (int i = 1; i < 64; i++)
        buf_format(&bomb, "k%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused("limit of " TEXT_OF(POLICY_VALUES_MAX) " values", .text = buf_string(&bomb));
    assert_refused("larger than the limit", .policies = {"/dev/zero"});
}

TEST(a_damaged_file_loads_or_is_refused_with_a_place)
{
    static const struct slice damage = S_INIT(" \t\n:-[]{},&*!|>'\"#%/\\\0\xff");
    struct random random = {4};
    size_t refused = 0;

    for (int round = 0; round < 2000; round++) {
        AUTO_FREE char *text = slice_dup(presets[0].text);
        struct error error;

        for (size_t count = 1 + random_below(&random, 3); count > 0; count--) {
            size_t at = random_below(&random, presets[0].text.len);

            text[at] = damage.ptr[random_below(&random, damage.len)];
        }
        write_bytes("p.yaml", (struct slice){text, presets[0].text.len});

        AUTO_POLICY struct policy *policy =
            try_load((struct setup){.policies = {"p.yaml"}}, &error);

        if (!policy) {
            assert_true(slice_starts(slice_of(error.text), S("p.yaml:")));
            assert_in_range(error.text[strlen("p.yaml:")], '1', '9');
            refused++;
        }
    }
    assert_in_range(refused, 200, 1900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_usual_spelling_means_the_same),
        cmocka_unit_test(utf16_in_either_order),
        cmocka_unit_test(other_encodings_and_hidden_characters_are_refused_at_their_place),
        cmocka_unit_test(json_surrogate_pairs),
        cmocka_unit_test(an_empty_file_cannot_stand_in_for_denials),
        cmocka_unit_test(the_traps_of_yaml_are_named),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(a_damaged_file_loads_or_is_refused_with_a_place),
    };

    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
