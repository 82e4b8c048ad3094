/* SCRAM-SHA-256, by the example of RFC 7677 section 3. */
#include "tests/unit/unit.h"

#include "base/bounds.h"
#include "postgres/scram.h"

#define OURS  "rOprNGfwEbeRWgbNEkqO"
#define NONCE OURS "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define SALT  "W22ZaJ0SNY7soEsUEjb6gQ=="

static void begin(struct scram *scram, struct buf *first)
{
    scram_write_first(scram, &(struct scram_opening){.user = S("user"), .nonce = S(OURS)}, first);
}

static bool accepts(const char *challenge)
{
    CLEANUP(scram_wipe) struct scram scram = {0};
    AUTO_BUF struct buf first = {0};

    begin(&scram, &first);
    return scram_read_challenge(&scram, slice_of(challenge)) == NULL;
}

TEST(exchange_is_that_of_the_rfc)
{
    CLEANUP(scram_wipe) struct scram scram = {0};
    AUTO_BUF struct buf first = {0}, proof = {0};

    begin(&scram, &first);
    assert_slice_equal(buf_slice(&first), "n,,n=user,r=" OURS);
    assert_null(scram_read_challenge(&scram, S("r=" NONCE ",s=" SALT ",i=4096")));
    scram_salt_password(&scram, S("pencil"));
    scram_write_proof(&scram, &proof);
    assert_slice_equal(buf_slice(&proof),
                       "c=biws,r=" NONCE ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
    assert_true(scram_verify(&scram, S("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")));
    assert_false(scram_verify(&scram, S("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=")));
    assert_false(scram_verify(&scram, S("v=6rriTRBi")));
    assert_false(scram_verify(&scram, S("v=")));
    assert_false(scram_verify(&scram, S("e=invalid-proof")));
}

TEST(challenge_is_read_strictly)
{
    assert_true(accepts("r=rOprNGfwEbeRWgbNEkqOx,s=c2FsdA==,i=1"));
    assert_false(accepts("r=" OURS ",s=" SALT ",i=4096"));
    assert_false(accepts("r=x" NONCE ",s=" SALT ",i=4096"));
    assert_false(accepts("r=" NONCE "\n,s=" SALT ",i=4096"));
    assert_false(accepts("m=x,r=" NONCE ",s=" SALT ",i=4096"));
    assert_false(accepts("r=" NONCE ",s=,i=4096"));
    assert_false(accepts("r=" NONCE ",s=!,i=4096"));
    assert_false(accepts("r=" NONCE ",s=" SALT ",i=0"));
    assert_false(accepts("r=" NONCE ",s=" SALT ",i=4096,x=y"));
}

TEST(iterations_are_bounded)
{
    for (int extra = 0; extra <= 1; extra++) {
        AUTO_FREE char *challenge =
            mem_format("r=%s,s=" SALT ",i=%d", NONCE, SCRAM_ITERATIONS_MAX + extra);

        assert_int_equal(accepts(challenge), !extra);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exchange_is_that_of_the_rfc),
        cmocka_unit_test(challenge_is_read_strictly),
        cmocka_unit_test(iterations_are_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
