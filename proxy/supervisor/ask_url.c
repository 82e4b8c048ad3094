#include "supervisor/ask_url.h"

#include <openssl/hmac.h>
#include <sys/random.h>

#include "base/encode.h"
#include "base/file.h"
#include "ipc/monitor_call.h"
#include "mint/http_call.h"
#include "json/reader.h"
#include "json/writer.h"

#define KEY_PREFIX "whsec_"
#define KEY_ADVICE "echo " KEY_PREFIX "$(openssl rand -base64 32)"

/* The scheme's bounds. */
enum {
    KEY_BYTES_MIN = 24,
    KEY_BYTES_MAX = 64,
};

static bool is_loopback(const struct hostname *host)
{
    struct address address;

    if (!address_parse(hostname_slice(host), &address))
        return false;

    struct address loopback = address_loopback(address.family);

    return address_equal(&address, &loopback);
}

bool ask_url_parse(struct ask_url *ask_url, const char *text, struct error *error)
{
    if (!token_url_parse(slice_of(text), true, &ask_url->url, error) ||
        !slice_contains(slice_of(text), S("://")))
        return error_set(error, "--ask-url takes a URL such as https://chat.example.com/keymoat");
    return ask_url->url.endpoint.scheme == SCHEME_HTTPS ||
           is_loopback(&ask_url->url.endpoint.host) ||
           error_set(error, "--ask-url: over http, anyone on the way could answer; use https, or "
                            "127.0.0.1");
}

/* Signing. */

static bool add_signature(struct buf *out, struct slice line, struct slice content)
{
    CLEANUP(buf_wipe) struct buf key = {0};
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned len;

    if (!slice_skip(&line, S(KEY_PREFIX)) || !decode_base64(&key, line) ||
        buf_len(&key) < KEY_BYTES_MIN || buf_len(&key) > KEY_BYTES_MAX ||
        !HMAC(EVP_sha256(), buf_slice(&key).ptr, (int)buf_len(&key),
              (const unsigned char *)content.ptr, content.len, sum, &len))
        return false;
    buf_add(out, buf_len(out) ? S(" v1,") : S("v1,"));
    encode_base64(out, (struct slice){(const char *)sum, len});
    return true;
}

/* The file is read each time, and each of its keys signs. So a key can change with no restart. */
static bool sign(const char *path, struct slice content, struct buf *signatures,
                 struct error *error)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    bool is_valid = true;

    if (!file_read(path, ASK_KEY_FILE_MAX, &text, error))
        return false;

    struct slice rest = buf_slice(&text), line;

    slice_skip(&rest, S("\xef\xbb\xbf"));
    while (rest.len && is_valid) {
        slice_split(&rest, '\n', &line);
        line.len = slice_find(line, '\r');
        is_valid = !slice_trim(line).len || add_signature(signatures, slice_trim(line), content);
    }
    return (is_valid && buf_len(signatures)) ||
           error_set(error, "%s must hold a key on each line, in UTF-8, as from: " KEY_ADVICE,
                     path);
}

static bool create_key(const char *folder, const char *path, struct error *error)
{
    CLEANUP(buf_wipe) struct buf text = {0};
    char bytes[32];

    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
        return error_errno(error, "cannot make a key for %s", path);
    buf_add(&text, S(KEY_PREFIX));
    encode_base64(&text, (struct slice){bytes, sizeof(bytes)});
    buf_add_byte(&text, '\n');
    explicit_bzero(bytes, sizeof(bytes));
    return (file_make_folders(folder, error) &&
            file_create_once(path, buf_slice(&text), 0600, error)) ||
           error_set(error, "%s; --ask-url needs that file, as from: " KEY_ADVICE, error->text);
}

bool ask_url_open(struct ask_url *ask_url, const char *identity_folder, struct error *error)
{
    AUTO_BUF struct buf signatures = {0};

    ask_url->key_path = mem_format("%s/ask.key", identity_folder);
    return (!file_is_absent(ask_url->key_path) ||
            create_key(identity_folder, ask_url->key_path, error)) &&
           sign(ask_url->key_path, S("trial"), &signatures, error);
}

/* Sharing out the receiver's attention. A client that withdraws each question at once is never over
 * the limit on those that wait, and could still fill a chat. */

/* Of the JSON as it is spelt, which is one way for each name. */
static uint64_t hash_of_member(struct slice object, struct slice name)
{
    struct slice value = S("");

    return json_find(object, name, &value) ? slice_hash(value) : 0;
}

bool ask_url_admit(struct ask_url *ask_url, struct slice question, struct error *error)
{
    if (json_check(question) || !json_is(question, '{'))
        return error_set(error, "the question is malformed");

    struct recent_post post = {clock_us(), hash_of_member(question, S("policy")),
                               hash_of_member(question, S("client"))};
    size_t kept = 0, of_tenant = 0, of_client = 0;

    FOR_EACH (other, ask_url->recent) {
        if (post.time_us - other->time_us >= 60 * UINT64_C(1000000))
            continue;
        of_tenant += other->tenant == post.tenant;
        of_client += other->tenant == post.tenant && other->client == post.client;
        ask_url->recent.items[kept++] = *other;
    }
    ask_url->recent.count = kept;
    if (of_client >= ASK_CLIENT_PER_MINUTE || of_tenant >= ASK_TENANT_PER_MINUTE)
        return error_set(error, "its %s has asked too often in the last minute",
                         of_client >= ASK_CLIENT_PER_MINUTE ? "client" : "policy");
    VEC_PUSH(ask_url->recent, post);
    return true;
}

/* Posting. */

static void add_body(struct buf *out, const char *id, struct slice question)
{
    struct json_writer json = {.out = out};

    json_begin_object(&json, NULL);
    json_write_string(&json, "type", "approval.requested");
    json_write_string(&json, "id", id);
    buf_add_byte(out, ',');
    slice_skip(&question, S("{"));
    buf_add(out, question);
}

/* The operator wrote the URL, and its server must prove its name or be on this machine. So any
 * address will do. */
static bool send_call(struct http_call call, struct http_call_reply *reply, struct error *error)
{
    CLEANUP(route_clear) struct route route = {0};
    struct tenant tenant = *call.tenant;

    if (call.url->endpoint.scheme == SCHEME_HTTPS)
        route_extend(&route, tenant.policy->routes.items[0]);
    if (is_loopback(&call.url->endpoint.host))
        tenant.parent_proxies = (struct parent_proxies){0};
    VEC_PUSH(route.allow_addresses, (struct address_range){.base.family = AF_INET});
    VEC_PUSH(route.allow_addresses, (struct address_range){.base.family = AF_INET6});
    call.tenant = &tenant;
    call.route = &route;
    return http_call(&call, reply, error);
}

static bool post(const struct ask_url *ask_url, struct http_call call, const char *id,
                 struct http_call_reply *reply, struct error *error)
{
    AUTO_FREE char *now = mem_format("%jd", (intmax_t)time(NULL));
    AUTO_FREE char *content = mem_format("%s.%s.%s", id, now, call.body);
    AUTO_BUF struct buf signatures = {0};

    if (!sign(ask_url->key_path, slice_of(content), &signatures, error))
        return false;

    struct http_field fields[] = {
        {S("webhook-id"), slice_of(id), false},
        {S("webhook-timestamp"), slice_of(now), false},
        {S("webhook-signature"), buf_slice(&signatures), true},
    };

    call.more_fields = (struct http_fields){fields, COUNT_OF(fields)};
    return send_call(call, reply, error);
}

static bool find_text(struct slice object, struct slice name, struct buf *room, struct slice *text)
{
    struct slice value = S("");

    return json_find(object, name, &value) && json_is(value, '"') && json_decode(value, room, text);
}

bool ask_url_read_answer(struct slice reply, struct buf *out)
{
    AUTO_BUF struct buf word_room = {0}, by_room = {0};
    struct slice word, by;

    json_skip_spaces(&reply);
    if (json_check(reply) || !json_is(reply, '{'))
        return false;

    struct slice object = json_take(&reply);

    if (!find_text(object, S("answer"), &word_room, &word) ||
        !find_text(object, S("by"), &by_room, &by) || !slice_trim(by).len ||
        by.len > APPROVER_MAX || slice_find(by, '\0') < by.len ||
        !(slice_equal(word, S("once")) || slice_equal(word, S("run")) ||
          slice_equal(word, S("no"))))
        return false;
    buf_format(out, "%.*s\n%.*s", SLICE_ARG(word), SLICE_ARG(by));
    return true;
}

static bool read_reply(const struct http_call_reply *reply, struct buf *answer, struct error *error)
{
    if (reply->status != 200)
        return error_set(error, "it answered with status %u", reply->status);
    return ask_url_read_answer(buf_slice(&reply->body.buf), answer) ||
           error_set(error, "its reply is not {\"answer\": \"once\", \"run\" or \"no\", \"by\": "
                            "NAME}, with a name of up to " TEXT_OF(APPROVER_MAX) " bytes");
}

void ask_url_post(const struct ask_url *ask_url, const struct tenant *tenant, const char *id,
                  struct slice question, unsigned timeout_ms, int asker)
{
    AUTO_BUF struct buf body = {0}, answer = {0};
    struct http_call_reply reply = {0};
    struct error error;

    add_body(&body, id, question);

    const struct http_call call = {.tenant = tenant,
                                   .url = &ask_url->url,
                                   .content_type = "application/json",
                                   .body = buf_string(&body),
                                   .timeout_ms = timeout_ms,
                                   .searches_domains = true};
    bool is_answered =
        post(ask_url, call, id, &reply, &error) && read_reply(&reply, &answer, &error);

    if (!is_answered)
        buf_format(&answer, "--ask-url: %s", error.text);
    monitor_call_answer(asker, is_answered, buf_slice(&answer));
    secret_text_wipe(&reply.body);
}

void ask_url_free(struct ask_url *ask_url)
{
    token_url_clear(&ask_url->url);
    free(ask_url->key_path);
    free(ask_url->recent.items);
}
