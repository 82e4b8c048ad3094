/* A saved rule changes nothing else in a policy, however that is laid out. */
#include "config/project_files.h"
#include "project_policy/edit.h"
#include "redact/utf16.h"
#include "tests/unit/unit.h"

static void assert_becomes(struct slice before, const char *rule, struct slice after)
{
    AUTO_BUF struct buf once = {0}, twice = {0};
    struct error error;

    if (!policy_edit_add_allow(&once, before, "p", slice_of(rule), &error))
        fail_msg("%.*s: %s", SLICE_ARG(before), error.text);
    if (!slice_equal(buf_slice(&once), after))
        fail_msg("%.*s became %s", SLICE_ARG(before), buf_string(&once));
    assert_true(policy_edit_add_allow(&twice, after, "p", slice_of(rule), &error));
    assert_true(slice_equal(buf_slice(&twice), after));
}

TEST(each_layout_is_kept)
{
    static const char *const cases[][2] = {
        {"", "allow:\n  - GET a.test\n"},
        {"# only this", "# only this\nallow:\n  - GET a.test\n"},
        {"---\n", "---\nallow:\n  - GET a.test\n"},
        {"name: x", "name: x\nallow:\n  - GET a.test\n"},
        {"name: x\r\n# end\r\n", "name: x\r\n# end\r\nallow:\r\n  - GET a.test\r\n"},
        {"name: x\r", "name: x\rallow:\r  - GET a.test\r"},
        {"  name: x\n...\n", "  name: x\n  allow:\n    - GET a.test\n...\n"},
        {"name: |\n  x\n---\n", "name: |\n  x\nallow:\n  - GET a.test\n---\n"},
        {"allow: # why\n  # - b\nname: x\n", "allow: # why\n  - GET a.test\n  # - b\nname: x\n"},
        {"allow:", "allow:\n  - GET a.test\n"},
        {"allow: ~ # none\n", "allow: [\"GET a.test\"] # none\n"},
        {"allow:\n- b # why\n\nname: x\n", "allow:\n- b # why\n- GET a.test\n\nname: x\n"},
        {"allow:\n    - >\n      b\nname: x\n",
         "allow:\n    - >\n      b\n    - GET a.test\nname: x\n"},
        {"allow: &all\n  - b\n", "allow: &all\n  - b\n  - GET a.test\n"},
        {"allow: GET,PUT b # why\n", "allow: [\"GET,PUT b\", \"GET a.test\"] # why\n"},
        {"allow: []\n", "allow: [\"GET a.test\"]\n"},
        {"\xef\xbb\xbf"
         "allow: [\"\xc3\xa9\", # why\n]\n",
         "\xef\xbb\xbf"
         "allow: [\"\xc3\xa9\", \"GET a.test\", # why\n]\n"},
        {"{}", "{\"allow\": [\"GET a.test\"]}"},
        {"{\n\t\"name\": \"x\"\n}\n", "{\"allow\": [\"GET a.test\"], \n\t\"name\": \"x\"\n}\n"},
        {"services:\n  s:\n    allow:\n      - /b\n",
         "services:\n  s:\n    allow:\n      - /b\nallow:\n  - GET a.test\n"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_becomes(slice_of(cases[i][0]), " GET a.test", slice_of(cases[i][1]));
}

TEST(utf16_stays_utf16)
{
    AUTO_BUF struct buf before = {0}, after = {0};

    utf16_encode(&before, S("allow:\r\n  - b\r\n"), S("\xfe\xff"));
    utf16_encode(&after, S("allow:\r\n  - b\r\n  - a.test\r\n"), S("\xfe\xff"));
    assert_becomes(buf_slice(&before), "a.test", buf_slice(&after));
}

TEST(a_rule_stays_one_text)
{
    assert_becomes(S(""), "*.a.test", S("allow:\n  - \"*.a.test\"\n"));
    assert_becomes(S(""), "s: a.test/\"] #", S("allow:\n  - \"s: a.test/\\\"] #\"\n"));
}

TEST(what_would_change_more_than_the_list_is_refused)
{
    static const char *const cases[][2] = {
        {"allow: &all [b]\ntests: {allow: *all}\n", "a.test"},
        {"tests: {allow: &all [b]}\nallow: *all\n", "a.test"},
        {"allow: {b: c}\n", "a.test"},
        {"[b]", "a.test"},
        {"allow: [b", "a.test"},
        {"", "a.test\nname: x"},
        {"", "a.test\xe2\x80\xa8\xff"},
        {"", " "},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf out = {0};
        struct error error;

        assert_false(
            policy_edit_add_allow(&out, slice_of(cases[i][0]), "p", slice_of(cases[i][1]), &error));
        assert_int_equal(buf_len(&out), 0);
    }
}

TEST(an_include_stays_within_the_project)
{
    static const char *const cases[][3] = {
        {"keymoat.yaml", "./a//b.yaml", "a/b.yaml"}, {"a/b.yaml", "../c/./d.yaml", "c/d.yaml"},
        {"a/b.yaml", "../../work/d.yaml", NULL},     {"keymoat.yaml", "a/..", NULL},
        {"keymoat.yaml", "/a.yaml", NULL},           {"keymoat.yaml", "~/a.yaml", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = project_files_resolve(cases[i][0], cases[i][1]);

        assert_string_equal(name ? name : "none", cases[i][2] ? cases[i][2] : "none");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layout_is_kept),
        cmocka_unit_test(utf16_stays_utf16),
        cmocka_unit_test(a_rule_stays_one_text),
        cmocka_unit_test(what_would_change_more_than_the_list_is_refused),
        cmocka_unit_test(an_include_stays_within_the_project),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
