/* A JWKS, a JWT, and what an entry of `admit` reads in its claims. No input has the private key, so
 * none may be admitted. `HEADER|CLAIMS|SIGNATURE` is encoded first, so that the JSON is reached.
 *
 * Words: proxy/auth/jwks proxy/auth/jws proxy/auth/admit_claims
 */
#include "auth/admit.h"
#include "auth/admit_claims.h"
#include "base/encode.h"
#include "tests/fuzz/fuzz.h"

/* The curve's generator, and a point of Ed25519. */
static const struct slice known_keys =
    S_INIT("{\"keys\": [{\"kty\": \"EC\", \"crv\": \"P-256\", \"kid\": \"a\","
           "\"x\": \"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY\","
           "\"y\": \"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU\"}, {\"kty\": \"OKP\","
           "\"crv\": \"Ed25519\", \"x\": \"WGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY\"}]}");

static struct admit admit;

static void set_up(void)
{
    struct admit_entry entry = {.keys = {"issuer", "file"},
                                .audience = "keymoat",
                                .policy = "a/b",
                                .policy_is_claim = true,
                                .client = "sub",
                                .session = {(char *[]){"repo=a/b", "user=sub"}, 2}};
    struct admit_condition condition = {.claim = "a/b"};
    AUTO_BUF struct buf packed = {0};
    struct error error;

    CHECK(wildcards_add(&condition.patterns, "w*", &error));
    entry.match.items = &condition;
    entry.match.count = 1;
    admit_entries_pack(&packed, &(struct admit_entries){&entry, 1});
    key_source_pack(&packed, &entry.keys);
    pack_bytes(&packed, known_keys);
    CHECK(admit_unpack(&admit, buf_slice(&packed)) && admit.sets.items[0]->keys.count == 2);
    wildcards_free(&condition.patterns);
}

static void try_keys(struct slice text)
{
    static const char *const names[] = {"RS256", "PS256", "ES256", "ES384", "EdDSA"};
    CLEANUP(jwks_free) struct jwks set = {0};
    CLEANUP(jws_free) struct jws jws = {.signed_text = text};

    if (jwks_parse(text, &set) || !set.count)
        return;
    buf_add(&jws.signature, slice_take(&text, 64));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct jws_algorithm *algorithm = jws_algorithm_find(slice_of(names[i]));

        CHECK(!jwk_fits(set.items, algorithm, S("")) || !jwk_verify(set.items, algorithm, &jws));
    }
}

static void try_jwt(struct slice text)
{
    const struct admit_entry *entry = admit.entries.items;
    CLEANUP(jws_free) struct jws jws = {0};
    struct token token;
    uint64_t voucher;

    CHECK(admit_verify(&admit, text, true, &token, &voucher));
    if (jws_parse(text, &jws))
        return;
    CHECK(token_claims(text, &token) && token_is_id(slice_of(token.id)) && token.expiry > 0);
    admit_claims_have_audience(entry, jws.claims);

    bool matches = admit_claims_match(entry, jws.claims);

    if (admit_claims_read(entry, &jws, &token))
        return;
    CHECK(matches == (token.policy[0] == 'w') && token_is_client(slice_of(token.client)));
    CHECK(slice_equal(session_values_get(&token.session, S("repo")), slice_of(token.policy)));
}

FUZZ(input)
{
    AUTO_BUF struct buf encoded = {0};
    struct slice rest = input, part;

    if (!admit.entries.count)
        set_up();
    try_keys(input);
    try_jwt(input);
    for (bool has_more = true; has_more;) {
        has_more = slice_split(&rest, '|', &part);
        encode_base64url(&encoded, part);
        buf_add(&encoded, has_more ? S(".") : S(""));
    }
    try_jwt(buf_slice(&encoded));
}
