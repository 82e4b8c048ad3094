/* Whatever is read from one line: hosts, addresses, paths, URLs, patterns, gateway tokens, dates
 * and encodings. Each reads back from what we write of it, and no reading of a path climbs.
 *
 * Seeds: tests/unit/base/ tests/unit/policy/ tests/e2e/test_networks tests/e2e/test_rules
 * Words: proxy/base/endpoint proxy/base/date proxy/policy/path proxy/policy/glob
 * proxy/net/parent_proxy proxy/store/settings
 */
#include <arpa/inet.h>

#include "auth/revocations.h"
#include "auth/token.h"
#include "base/date.h"
#include "base/encode.h"
#include "net/parent_proxy.h"
#include "policy/glob.h"
#include "policy/path.h"
#include "policy/session_reference.h"
#include "policy/test_request.h"
#include "store/settings.h"
#include "tests/fuzz/fuzz.h"

static struct error error;

static void try_endpoint(struct slice text)
{
    AUTO_BUF struct buf written = {0};
    struct endpoint endpoint, again;

    if (!endpoint_parse(SCHEME_HTTPS, text, &endpoint))
        return;
    endpoint_add_authority(&written, &endpoint);
    CHECK(endpoint_parse(SCHEME_HTTPS, buf_slice(&written), &again));
    CHECK(endpoint_equal(&endpoint, &again) && strlen(endpoint.host.text) == endpoint.host.len);
    CHECK(endpoint.host.is_address || !inet_aton(endpoint.host.text, &(struct in_addr){0}));
}

static void try_url(struct slice text)
{
    CLEANUP(test_request_free) struct test_request request = {0}, again = {0};
    AUTO_BUF struct buf first = {0}, second = {0};

    if (!test_request_parse(text, &request, &error) ||
        (request.target && !http_is_target(slice_of(request.target))))
        return;
    test_request_add_text(&first, &request);
    CHECK(test_request_parse(buf_slice(&first), &again, &error));
    test_request_add_text(&second, &again);
    CHECK(endpoint_equal(&request.endpoint, &again.endpoint) && same(&first, &second));
}

static void try_path(struct slice text)
{
    static struct path path;
    static struct path_reading reading, known;
    CLEANUP(glob_free) struct glob glob = {0};
    AUTO_BUF struct buf pattern = {0};

    if (path_parse(text, &path))
        return;
    for (unsigned departures = 0; departures < PATH_LOWER_CASE; departures++) {
        path_read(&path, departures, &reading);

        struct slice read = path_reading_slice(&reading);

        CHECK(slice_starts(read, S("/")));
        CHECK(!slice_contains(read, S("/../")) && !slice_ends(read, S("/..")));

        /* Rules are held only against the readings that its quirks call for. */
        path_read(&path, departures & (path.quirks | PATH_MERGE_SLASHES), &known);
        CHECK(slice_equal(read, path_reading_slice(&known)));
    }
    glob_add_literal(&pattern, path_reading_slice(&path.plain));
    CHECK(glob_compile(buf_slice(&pattern), &glob, &error));
    CHECK(glob_matches(&glob, path_reading_slice(&path.plain)));
}

/* A value counts as it would if it were written into the pattern, with escapes. */
static void try_value(const struct glob *glob, struct slice pattern, struct slice path)
{
    struct session_values session = {0};
    CLEANUP(glob_free) struct glob written = {0};
    AUTO_BUF struct buf filled = {0};

    CHECK(session_values_add(&session, S("a"), S("x*/y"), &error));
    if (session_fill_in(&filled, pattern, &session, glob_add_literal) &&
        glob_compile(buf_slice(&filled), &written, &error))
        CHECK(glob_matches_for(glob, path, &session, false) == glob_matches(&written, path));
}

static void try_overlap(struct slice pattern, struct slice path)
{
    CLEANUP(glob_free) struct glob a = glob_of_text(pattern, false), b = glob_of_text(path, false);

    if (pattern.len < 256 && path.len < 256 && !slice_contains(path, S("*")))
        CHECK(globs_overlap(&a, &b) == glob_matches(&a, path));
}

/* `PATTERN PATH` */
static void try_glob(struct slice text)
{
    static struct path path;
    CLEANUP(glob_free) struct glob glob = {0};
    struct slice pattern;

    if (!slice_split(&text, ' ', &pattern) || !glob_compile(pattern, &glob, &error) ||
        path_parse(text, &path))
        return;
    try_value(&glob, pattern, path_reading_slice(&path.plain));
    try_overlap(pattern, text);
    if (glob_matches(&glob, path_reading_slice(&path.plain)))
        CHECK(slice_starts(path_reading_slice(&path.plain), glob_literal_prefix(&glob)));
}

static void try_proxy_settings(struct slice text)
{
    struct parent_url url;
    struct host_pattern pattern;

    if (parent_url_parse(text, &url, &error))
        CHECK(is_within(url.user, text) && is_within(url.password, text) && url.endpoint.port);
    for (struct slice entry; host_pattern_list_next(&text, &entry);)
        if (host_pattern_parse(entry, &pattern) && pattern.kind == HOST_PATTERN_NAME)
            CHECK(host_pattern_matches(&pattern, &pattern.host, pattern.port));
}

static void try_token(struct slice text)
{
    static const struct keyfile key = {"made up"};
    AUTO_BUF struct buf genuine = {0};
    struct token token, again;

    if (!token_parse(text, &token))
        return;
    token_write(&genuine, &token, &key);
    CHECK(token_verify(buf_slice(&genuine), &key, &again) && again.expiry == token.expiry);
    CHECK(!strcmp(again.policy, token.policy) && !strcmp(again.client, token.client));
    CHECK(slice_equal(session_values_all(&again.session), session_values_all(&token.session)));
    CHECK(token_verify(text, &key, &again) == slice_equal(text, buf_slice(&genuine)));
}

static void try_store(struct slice text)
{
    CLEANUP(store_settings_free) struct store_settings settings = {0}, named = {0};
    CLEANUP(revocations_free) struct revocations revocations = {0}, again = {0};
    AUTO_BUF struct buf first = {0}, second = {0};

    if (store_url_parse(text, &settings, &error) && slice_find(text, '\0') == text.len) {
        CHECK(store_url_parse(slice_of(settings.name), &named, &error));
        CHECK(named.database == settings.database && !buf_len(&named.password));
    }
    (void)!revocations_apply(&revocations, text, 1);
    revocations_write(&first, &revocations);
    CHECK(revocations_apply(&again, buf_slice(&first), 1));
    revocations_write(&second, &again);
    CHECK(same(&first, &second));
}

static void try_date(struct slice text)
{
    char written[64];
    time_t when, again;
    struct tm parts;

    if (!date_parse(text, &when) && !date_parse_http(text, &when))
        return;
    strftime(written, sizeof(written), "%FT%TZ", gmtime_r(&when, &parts));
    CHECK(when < 0 || parts.tm_year + 1900 > 9999 ||
          (date_parse(slice_of(written), &again) && again == when));
}

static void try_encoding(struct slice text, void (*encode)(struct buf *, struct slice),
                         bool (*decode)(struct buf *, struct slice))
{
    AUTO_BUF struct buf encoded = {0}, decoded = {0};

    CHECK(!decode(&decoded, text) || buf_len(&decoded) <= text.len);
    buf_clear(&decoded);
    encode(&encoded, text);
    CHECK(decode(&decoded, buf_slice(&encoded)) && slice_equal(buf_slice(&decoded), text));
}

static void try_showing(struct slice text)
{
    AUTO_BUF struct buf shown = {0};

    escape_printable(&shown, text);
    CHECK(is_printable(buf_slice(&shown)));
}

FUZZ(input)
{
    if (input.len > HTTP_TARGET_MAX / 16) /* longer ones only take longer */
        return;
    try_endpoint(input);
    try_url(input);
    try_path(input);
    try_glob(input);
    try_proxy_settings(input);
    try_token(input);
    try_store(input);
    try_date(input);
    try_encoding(input, encode_base64, decode_base64);
    try_encoding(input, encode_base64url, decode_base64url);
    try_encoding(input, encode_percent, decode_percent);
    try_showing(input);
}
