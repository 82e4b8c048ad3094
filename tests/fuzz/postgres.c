/* A PostgreSQL login's messages, SCRAM's, and a database's URL. More bytes never change how a
 * message is read, and a startup message that is written afresh asks for the same.
 *
 * Seeds: tests/unit/postgres/
 * Words: tests/unit/postgres/ proxy/postgres/ */
#include "creds/postgres_password.h"
#include "postgres/scram.h"
#include "tests/fuzz/fuzz.h"

static void check_framing(struct slice input)
{
    struct slice rest = input, half = {input.ptr, input.len / 2};
    struct postgres_message message, early;
    enum postgres_reading reading = postgres_read(&rest, &message);
    enum postgres_reading sooner = postgres_read(&half, &early);

    CHECK(sooner == POSTGRES_INCOMPLETE || sooner == reading);
    CHECK(sooner != POSTGRES_WHOLE || slice_equal(early.body, message.body));
    CHECK(reading == POSTGRES_WHOLE ? is_within(message.body, input) : rest.len == input.len);
    CHECK(is_within(postgres_error_field(input, 'M'), input));
}

static void check_startup(struct slice parameters)
{
    CLEANUP(postgres_request_free) struct postgres_request request = {0}, again = {0};
    AUTO_BUF struct buf written = {0};

    if (!postgres_startup_read(&request, parameters))
        return;
    postgres_startup_write(&written, &request);

    struct slice rest = buf_slice(&written);
    uint32_t length, version;

    CHECK(postgres_take_number(&rest, &length) && length == buf_len(&written));
    CHECK(postgres_take_number(&rest, &version) && postgres_startup_read(&again, rest));
    CHECK(strcmp(again.user, request.user) == 0 && strcmp(again.database, request.database) == 0);
    CHECK(same(&again.settings, &request.settings) && again.objection == request.objection);
    CHECK(again.extension_count == 0);
}

static void check_scram(struct slice input)
{
    CLEANUP(scram_wipe) struct scram scram = {0};
    AUTO_BUF struct buf out = {0};
    struct slice challenge;

    slice_split(&input, '\n', &challenge);
    scram_write_first(&scram, &(struct scram_opening){.nonce = S("r")}, &out);
    if (scram_read_challenge(&scram, challenge))
        return;
    CHECK(scram.iterations >= 1 && scram.iterations <= SCRAM_ITERATIONS_MAX);
    scram_write_proof(&scram, &out);
    CHECK(is_printable(buf_slice(&out)) && !scram_verify(&scram, input));
}

static void check_url(struct slice input)
{
    AUTO_FREE char *text = slice_dup(input);
    AUTO_FREE char *shown = postgres_url_without_password(slice_of(text));

    CHECK(!shown || strchr(shown, '@')[-1] == ':');
}

FUZZ(input)
{
    check_framing(input);
    check_startup(input);
    check_scram(input);
    check_url(input);
}
