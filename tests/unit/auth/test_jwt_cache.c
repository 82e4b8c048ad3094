#include "auth/jwt_cache.h"
#include "tests/unit/unit.h"

static bool holds(struct jwt_cache *cache, uint64_t number)
{
    struct token token;
    uint64_t voucher;

    return jwt_cache_find(cache, slice_of_number(number, &(struct digits){0}), &token, &voucher) &&
           voucher == number;
}

static void gives_back_the_longest_token(UNUSED void **state)
{
    CLEANUP(jwt_cache_clear) struct jwt_cache cache = {0};
    struct token token = {.id = "0123456789abcdef", .expiry = 2, .issued = 1}, found;
    uint64_t voucher;

    memset(token.policy, 'p', CALLER_NAME_MAX);
    memset(token.client, 'c', CLIENT_NAME_MAX);
    memset(token.session.text, 's', token.session.len = SESSION_VALUES_MAX);
    jwt_cache_put(&cache, S("a.b.c"), &token, 7);
    assert_false(jwt_cache_find(&cache, S("a.b.d"), &found, &voucher));
    assert_true(jwt_cache_find(&cache, S("a.b.c"), &found, &voucher));
    assert_string_equal(found.id, token.id);
    assert_string_equal(found.policy, token.policy);
    assert_string_equal(found.client, token.client);
    assert_memory_equal(&found.session, &token.session, sizeof(token.session));
    assert_true(voucher == 7 && found.expiry == 2 && found.issued == 1);
}

static void drops_the_least_recently_used(UNUSED void **state)
{
    CLEANUP(jwt_cache_clear) struct jwt_cache cache = {0};

    for (uint64_t i = 0; i <= JWT_CACHE_MAX; i++) {
        jwt_cache_put(&cache, slice_of_number(i, &(struct digits){0}), &(struct token){0}, i);
        assert_true(holds(&cache, 0));
    }
    assert_int_equal(cache.by_digest.count, JWT_CACHE_MAX);
    assert_true(!holds(&cache, 1) && holds(&cache, 2) && holds(&cache, JWT_CACHE_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_back_the_longest_token),
        cmocka_unit_test(drops_the_least_recently_used),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
