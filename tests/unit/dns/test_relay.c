/* Relaying a real server's answers to the workload. */
#include "dns/wire.h"
#include "tests/unit/unit.h"

#define QUESTION "\2db\4test\0\0\20\0\1"
#define RECORD   "\xc0\14\0\20\0\1\0\0\0\74\0\3\2hi"
#define GLUE     "\xc0\14\0\1\0\1\0\0\0\74\0\4\12\0\0\1"
#define REPLY    "\0\1\x81\x80\0\1\0\1\0\0\0\1" QUESTION RECORD
#define SERVFAIL "id\x85\x82\0\1\0\0\0\0\0\0" QUESTION

static void assert_relays(struct slice message, size_t max, struct slice expected)
{
    AUTO_BUF struct buf reply = {0};
    struct dns_query query;

    assert_true(dns_query_parse(S("id\1\0\0\1\0\0\0\0\0\0" QUESTION), &query));
    dns_reply_relay(&query, message, max, &reply);
    assert_int_equal(buf_len(&reply), expected.len);
    assert_memory_equal(buf_slice(&reply).ptr, expected.ptr, expected.len);
}

static void only_answers_are_kept_if_they_fit(UNUSED void **state)
{
    const struct slice whole = S("id\x85\x80\0\1\0\1\0\0\0\0" QUESTION RECORD);

    assert_relays(S(REPLY GLUE), whole.len, whole);
    assert_relays(S(REPLY GLUE), whole.len - 1, S("id\x87\x80\0\1\0\0\0\0\0\0" QUESTION));
}

static void cut_or_foreign_reply_is_a_failure(UNUSED void **state)
{
    for (size_t len = 0; len < S(REPLY).len; len++)
        assert_relays((struct slice){REPLY, len}, DNS_REPLY_MAX, S(SERVFAIL));
    assert_relays(S("\0\1\x81\x80\0\1\0\1\0\0\0\0\2xx\4test\0\0\20\0\1" RECORD), DNS_REPLY_MAX,
                  S(SERVFAIL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_answers_are_kept_if_they_fit),
        cmocka_unit_test(cut_or_foreign_reply_is_a_failure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
