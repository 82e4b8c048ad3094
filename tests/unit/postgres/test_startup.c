/* What a PostgreSQL client sends first, and the URL that it is given. */
#include "tests/unit/unit.h"

#include "base/bounds.h"
#include "creds/postgres_password.h"

static bool is_well_formed(struct slice parameters)
{
    CLEANUP(postgres_request_free) struct postgres_request request = {0};

    return postgres_startup_read(&request, parameters);
}

static bool passes(const char *name, const char *value)
{
    CLEANUP(postgres_request_free) struct postgres_request request = {0};
    AUTO_BUF struct buf parameters = {0};

    buf_format(&parameters, "user%capp%c%s%c%s%c%c", 0, 0, name, 0, value, 0, 0);
    assert_true(postgres_startup_read(&request, buf_slice(&parameters)));
    assert_string_equal(request.database, "app");
    return request.objection == NULL;
}

TEST(parameters_name_one_user_and_one_database)
{
    assert_true(is_well_formed(S("user\0app\0database\0shop\0_pq_.x\0y\0\0")));
    assert_false(is_well_formed(S("user\0app\0user\0root\0\0")));
    assert_false(is_well_formed(S("user\0app\0database\0\0database\0other\0\0")));
    assert_false(is_well_formed(S("user\0app\0\0user\0root\0\0")));
    assert_false(is_well_formed(S("user\0app\0")));
    assert_false(is_well_formed(S("database\0shop\0\0")));
    assert_false(is_well_formed(S("")));
}

TEST(only_known_settings_pass)
{
    assert_true(passes("TimeZone", "UTC"));
    assert_true(passes("replication", "false"));
    assert_true(passes("options", ""));
    assert_true(passes("options", " -c search_path=a,\\ b  -cjit=off --lock_timeout=5s"));
    assert_false(passes("replication", "database"));
    assert_false(passes("USER", "root"));
    assert_false(passes("options", "endpoint=other"));
    assert_false(passes("options", "--cluster=other"));
    assert_false(passes("options", "-c search_path=a\\ endpoint=other"));
    assert_false(passes("options", "-c jit=off\tendpoint=other"));
    assert_false(passes("options", "-c"));
    assert_false(passes("options", "\\"));
}

TEST(message_is_bounded)
{
    for (uint32_t extra = 0; extra <= 1; extra++) {
        AUTO_BUF struct buf message = {0};
        struct slice body;

        postgres_add_number(&message, (uint32_t)POSTGRES_MESSAGE_MAX + extra);
        while (buf_len(&message) < POSTGRES_MESSAGE_MAX + extra)
            buf_add_byte(&message, 'x');

        struct slice rest = buf_slice(&message);

        assert_int_equal(postgres_read_untyped(&rest, &body),
                         extra ? POSTGRES_MALFORMED : POSTGRES_WHOLE);
    }
}

/* `password` is NULL if the source is refused, and `shown` if it is no URL. */
static void assert_source(const char *text, const char *password, const char *shown)
{
    AUTO_LEASE struct lease lease = {.secret = secret_new(slice_of(text))};
    CLEANUP(secret_text_wipe) struct secret_text found = {0};
    AUTO_FREE char *url = postgres_url_without_password(slice_of(text));
    struct error error;

    assert_int_equal(postgres_password_extract(&lease, "it", &error), password != NULL);
    if (!password)
        return;
    secret_text_add_secret(&found, lease.secret);
    assert_slice_equal(buf_slice(&found.buf), password);
    assert_string_equal(url ? url : "", shown ? shown : "");
}

TEST(password_is_taken_from_a_url)
{
    assert_source("a:b@c", "a:b@c", NULL);
    assert_source("postgres://app:p%40ss@db:6432/shop", "p@ss", "postgres://app:@db:6432/shop");
    assert_source("postgresql+psycopg://me@corp:p@ss@db/shop", "p@ss",
                  "postgresql+psycopg://me%40corp:@db/shop");
    assert_source("postgres://a:pw@db/s?sslrootcert=ca.pem&sslmode=require&sslpassword=x&schema=s",
                  "pw", "postgres://a:@db/s?sslmode=require&schema=s");
    assert_source("postgres://app@db/shop?password=pw", NULL, NULL);
    assert_source("jdbc:postgresql://db/shop?password=pw", NULL, NULL);
    assert_source("postgres://app:p@ss/w=rd@db/shop", NULL, NULL);
    assert_source("postgres://app:100%@db/shop", NULL, NULL);
    assert_source("postgres://app:a%00b@db/shop", NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_name_one_user_and_one_database),
        cmocka_unit_test(only_known_settings_pass),
        cmocka_unit_test(message_is_bounded),
        cmocka_unit_test(password_is_taken_from_a_url),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
