/* A plan on its way to init. */
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "sandbox/plan.h"

static char *random_text(struct random *random)
{
    AUTO_BUF struct buf text = {0};

    buf_add_byte(&text, '/');
    random_add(random, &text, S("avfch= \n\xff"), 20);
    return slice_dup(buf_slice(&text));
}

static void encode_plan(struct buf *out, const struct sandbox_plan *plan)
{
    AUTO_CLOSE int file = memfd_create("plan", MFD_CLOEXEC);

    assert_true(plan_write(file, plan) && lseek(file, 0, SEEK_SET) == 0 &&
                fd_read_all(file, SANDBOX_MESSAGE_MAX, out));
}

TEST(any_plan_arrives_whole)
{
    struct random random = {1};

    for (int round = 0; round < 200; round++) {
        CLEANUP(strings_free) struct strings texts = {0};
        CLEANUP(plan_free) struct plan plan = {0};
        AUTO_BUF struct buf content = {0}, view = {0}, bytes = {0};

        for (size_t count = 1 + random_below(&random, 5); count > 0; count--)
            VEC_PUSH(texts, random_text(&random));
        random_add(&random, &content, S(""), 100);

        struct sandbox_plan sent = {
            .command = (char *[]){texts.items[0], (char *)"", NULL},
            .variables = texts,
            .files = {&(struct sandbox_file){texts.items[0], buf_slice(&content)}, 1},
        };
        struct view_entry link = {VIEW_LINK, texts.items[0], (char *)"target"};

        plan_encode_frame(&view, &(struct sandbox_frame){.view = {&link, 1}});
        encode_plan(&bytes, &sent);
        assert_true(plan_decode_frame(buf_slice(&view), &plan));
        assert_true(plan_decode(buf_slice(&bytes), &plan));
        assert_string_equal(plan.command.items[0], texts.items[0]);
        assert_string_equal(plan.command.items[1], "");
        assert_null(plan.command.items[2]);
        for (size_t i = 0; i < texts.count; i++)
            assert_string_equal(plan.variables.items[i], texts.items[i]);
        assert_int_equal(plan.view.items[0].kind, VIEW_LINK);
        assert_string_equal(plan.view.items[0].path, texts.items[0]);
        assert_string_equal(plan.view.items[0].source, "target");
        assert_null(plan.variables.items[texts.count]);
        assert_string_equal(plan.files.items[0].path, texts.items[0]);
        assert_true(slice_equal(plan.files.items[0].content, buf_slice(&content)));
    }
}

static bool decodes(struct slice bytes)
{
    CLEANUP(plan_free) struct plan plan = {0};

    return plan_decode(bytes, &plan);
}

TEST(a_cut_field_is_refused)
{
    AUTO_BUF struct buf bytes = {0};

    encode_plan(&bytes, &(struct sandbox_plan){.command = (char *[]){(char *)"true", NULL}});
    for (size_t len = 0; len <= buf_len(&bytes); len++)
        assert_int_equal(decodes((struct slice){bytes.data, len}), len == buf_len(&bytes));
}

TEST(a_relative_path_is_refused)
{
    AUTO_BUF struct buf bytes = {0};
    struct sandbox_plan plan = {
        .command = (char *[]){(char *)"true", NULL},
        .files = {&(struct sandbox_file){.path = (char *)"etc/hosts"}, 1},
    };

    encode_plan(&bytes, &plan);
    assert_false(decodes(buf_slice(&bytes)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_plan_arrives_whole),
        cmocka_unit_test(a_cut_field_is_refused),
        cmocka_unit_test(a_relative_path_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
