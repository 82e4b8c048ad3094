/* A request's whole way: read, judged, and then refused or sent on with its secrets. A secret goes
 * only to its own host, never into a refusal, and would be blanked out of an echo of the request.
 * One that the workload knows is found in the head or the body, however that is cut.
 *
 * Seeds: tests/e2e/test_framing
 * Words: proxy/creds/swap proxy/creds/aws_ proxy/creds/token_location proxy/http/error_response
 * proxy/http/content_encoding Words: proxy/policy/request proxy/redact/secret_patterns
 * Words: tests/fuzz/request.c */
#include "creds/binding.h"
#include "creds/bound_secrets.h"
#include "creds/leak_search.h"
#include "creds/token_location.h"
#include "request/refusal.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/rules.h"

/* The one secret that is long enough to be kept from leaving. */
#define KNOWN "a-known!Secret-0123456789"

/* Plain HTTP, because proof of a TLS peer takes a handshake. */
static const char policy_text[] =
    "services:\n"
    "  api:\n"
    "    hosts: http://api\n"
    "    allow: ['GET,POST /v1/**']\n"
    "    deny: ['/v1/admin/**']\n"
    "    credential:\n"
    "      {env: API, placeholder: PH, headers: Private-Token, query: key, plaintext: true}\n"
    "  other:\n"
    "    hosts: http://other\n"
    "    allow: all\n"
    "    credential: {env: OTHER, placeholder: second-long-placeholder, plaintext: true}\n"
    "  injected:\n"
    "    hosts: http://injected\n"
    "    allow: GET /\n"
    "    credential:\n"
    "      {from: {env: INJECTED}, inject: {header: X-Auth, value: '{secret}'}, plaintext: true}\n"
    "  aws:\n"
    "    hosts: http://aws\n"
    "    allow: all\n"
    "    credential: {type: aws, plaintext: true}\n"
    "  known: {hosts: http://known, allow: all, credential: {env: KNOWN, plaintext: true}}\n"
    "  public: {hosts: [http://api, http://cdn], allow: 'GET /*/a'}\n"
    "  scanned: {hosts: http://scanned, allow: all, scan: block}\n";

/* Each has a '!', which nothing that is written from a decoded path would leave as it is. */
static const struct {
    const char *variable, *value, *in_query, *host;
} secrets[] = {
    {"API", "first!Secret", "first%21Secret", "api"},
    {"OTHER", "second!Secret", "second%21Secret", "other"},
    {"INJECTED", "third!Secret", "third%21Secret", "injected"},
    {"KNOWN", KNOWN, "a-known%21Secret-0123456789", "known"},
    {"AWS_SESSION_TOKEN", "fourth!Secret", "fourth%21Secret", "aws"},
    {"AWS_SECRET_ACCESS_KEY", "fifth!Secret", "fifth%21Secret", "none: it only signs"},
};

static struct policy *policy;
static struct keyring *keyring;
static struct content_request keys;
static const char *made_up_key_id; /* $KEY in the input */

FUZZ_SET_UP()
{
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        setenv(secrets[i].variable, secrets[i].value, true);
    setenv("AWS_ACCESS_KEY_ID", "AKIAREAL", true);
    make_scratch();
    policy = policy_of(policy_text);
    MUST(keyring = keyring_open(policy, scratch, NULL, &error));
    keyring_list_search_terms(keyring, &keys.secrets);
    keyring_list_placeholders(keyring, &keys.placeholders);
    FOR_EACH (binding, keyring->bindings)
        if (binding->credential->type == CREDENTIAL_AWS)
            made_up_key_id = binding->placeholder;
}

/* As it is, in a query, or within Basic credentials. */
static bool shows(struct slice text, size_t secret)
{
    static struct token_location_value value;
    bool found = slice_contains(text, slice_of(secrets[secret].value)) ||
                 slice_contains(text, slice_of(secrets[secret].in_query));

    for (struct slice line, name; !found && slice_split(&text, '\r', &line);) {
        slice_split(&line, ':', &name);
        token_location_value_parse(line, &value);
        found = slice_contains(value.user, slice_of(secrets[secret].value)) ||
                slice_contains(value.password, slice_of(secrets[secret].value));
    }
    return found;
}

/* The client's side of a refusal. */
static struct buf told;

static void on_head(UNUSED struct leg *leg, const struct http_head *head)
{
    describe_head(&told, head);
    CHECK(http_is_field_value(head->phrase));
}

static void on_data(UNUSED struct leg *leg, struct slice data)
{
    buf_add(&told, data);
}

static void on_end(UNUSED struct leg *leg, const struct http_fields *trailers)
{
    describe_fields(&told, trailers);
}

static void refuse(const struct decision *decision, const struct http_head *request)
{
    static const struct leg_ops ops = {.head = on_head, .data = on_data, .end = on_end};
    struct leg client = {.ops = &ops}, exchange = {0};

    leg_pair(&client, &exchange);
    refusal_send(&(struct refusal){.failure = FAILURE(decision->reason, decision->detail),
                                   .decision = decision,
                                   .request = request},
                 &exchange);
    CHECK(!slice_contains(buf_slice(&told), S("!Secret")));
    buf_free(&told);
}

static void check_rules(const struct decision *decision, const struct http_head *request)
{
    static struct path path;

    CHECK(!path_parse(http_target_path(request->target), &path));
    CHECK(strcmp(decision->endpoint.host.text, "api") != 0 ||
          !slice_starts_nocase(path_reading_slice(&path.plain), S("/v1/admin/")));
}

static void check_framing(struct slice wire, const struct http_head *request)
{
    static struct h1_piece piece;
    AUTO_BUF struct buf in = {0};

    buf_add(&in, wire);
    CHECK(h1_read(&(struct h1_reader){0}, &in, false, &piece) == H1_HEAD && buf_len(&in) == 0);
    CHECK(slice_equal(piece.head.authority, request->authority));
    CHECK(slice_equal(http_target_path(piece.head.target), http_target_path(request->target)));
}

static bool swap_for(struct endpoint endpoint, const struct swap_plan *plan,
                     const struct http_head *request, struct swapped_head *swapped)
{
    struct verified_peer *peer = verified_peer_from_plaintext(&endpoint);
    bool done = swap_apply(plan, peer, request, S("body"), swapped);

    verified_peer_free(peer);
    return done;
}

static void send_on(const struct decision *decision, const struct http_head *request)
{
    CLEANUP(swap_release) struct swapped_head swapped;
    AUTO_BUF struct buf wire = {0};
    struct endpoint stranger = decision->endpoint;

    stranger.port++;
    CHECK(!decision->plan.credential || !swap_for(stranger, &decision->plan, request, &swapped));
    CHECK(swap_for(decision->endpoint, &decision->plan, request, &swapped));
    h1_write_request(&wire, &swapped.head, false);
    if (!is_near_the_limit(&swapped.head))
        check_framing(buf_slice(&wire), request);
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        CHECK(!shows(buf_slice(&wire), i) ||
              !strcmp(secrets[i].host, decision->endpoint.host.text));
    search_terms_blank(&swapped.search_terms, wire.data, buf_len(&wire));
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        CHECK(!shows(buf_slice(&wire), i));
}

static void scan(const struct decision *decision, const struct http_head *head, struct slice body)
{
    CLEANUP(content_plan_free)
    struct content_plan plan = content_plan(&decision->listing, head, NULL);
    struct content_request request = keys;
    AUTO_VERDICT verdict = {0};

    request.head = head;
    request.body = body;
    content_judge(&plan, &request, &verdict);
    CHECK(!plan.scans || verdict.reason || !slice_contains(body, slice_of(secrets[0].value)));
    CHECK(!slice_contains(buf_slice(&verdict.detail), S("!Secret")));
}

static void check_head_search(const struct http_head *head)
{
    const struct bound_secrets *bound = bound_secrets_of(keyring);
    bool is_there = slice_contains(head->target, S(KNOWN));
    const char *where;

    CHECK(!is_there || bound_secrets_occur_in(bound, head->target));
    FOR_EACH (field, head->fields)
        is_there |= slice_contains(field->name, S(KNOWN)) || slice_contains(field->value, S(KNOWN));
    CHECK(bound_secrets_find_in_head(bound, head, &where) || !is_there);
}

/* The same bytes are tried as each kind of body. */
static void check_body_search(struct slice body, enum leak_framing framing, enum cut cut)
{
    const struct search_terms *terms = &bound_secrets_of(keyring)->guarded;
    CLEANUP(leak_search_free)
    struct leak_search search = {.framing = framing,
                                 .is_zstd = slice_starts(body, S("\x28\xb5\x2f\xfd"))};
    const char *known = body.len ? memmem(body.ptr, body.len, KNOWN, strlen(KNOWN)) : NULL;
    enum leak_outcome outcome = LEAK_CLEAN;
    AUTO_BUF struct buf sent = {0};

    leak_search_use(&search, terms);
    for (struct slice rest = body, passing; rest.len && outcome == LEAK_CLEAN;) {
        struct slice piece = take_piece(&rest, cut);

        buf_add(&sent, leak_search_settle(&search, piece));
        outcome = leak_search_feed(&search, piece, &passing);
        buf_add(&sent, passing);
    }
    if (outcome == LEAK_CLEAN)
        buf_add(&sent, leak_search_release(&search));
    if (framing == LEAK_WEBSOCKET) /* its fragments are cut anew */
        return;
    CHECK(slice_starts(body, buf_slice(&sent)));
    CHECK(outcome != LEAK_CLEAN || (buf_len(&sent) == body.len && !known));
    CHECK(!known || framing == LEAK_ENVELOPES || buf_len(&sent) <= (size_t)(known - body.ptr));
}

/* If so, it may rightly be shown what it sent, and send that where it likes. */
static bool knows_a_secret(struct slice input)
{
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (shows(input, i))
            return true;
    return slice_contains(input, S("Secret"));
}

FUZZ_LARGE(input, 2 * STREAM_READ_SIZE)
{
    static const struct endpoint dialled = {.scheme = SCHEME_HTTP, .port = 80};
    static struct client_auth client_auth = {.demands_tokens = true, .keys = {{{"made up"}}, 1}};
    static struct h1_piece piece;
    AUTO_BUF struct buf in = {0};
    struct decision decision;

    add_replacing(&in, input, S("$KEY"), made_up_key_id);

    enum h1_event event = h1_read(&(struct h1_reader){0}, &in, true, &piece);

    if (event == H1_MORE)
        return;
    if (event == H1_HEAD) {
        CHECK(client_auth_identify(&client_auth, piece.proxy_credentials, true,
                                   &(struct client_info){0}));
        decide_request(policy, keyring, NULL, NULL, &dialled, &piece.head, &decision);
    } else {
        decide_fault(&dialled, &piece.head, &piece.fault, &decision);
    }
    check_head_search(&piece.head);
    for (enum leak_framing framing = LEAK_PLAIN; framing <= LEAK_WEBSOCKET; framing++)
        check_body_search(buf_slice(&in), framing, (enum cut)(input.len % CUT_COUNT));
    if (decision.allow) {
        check_rules(&decision, &piece.head);
        scan(&decision, &piece.head, buf_slice(&in));
    }
    if (!knows_a_secret(input))
        (decision.allow ? send_on : refuse)(&decision, &piece.head);
}
