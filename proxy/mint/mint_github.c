/* `type: github_app`: an installation's access token, limited as the policy says. */
#include "creds/binding.h"
#include "creds/jwt.h"
#include "mint/mint.h"
#include "policy/session_reference.h"
#include "json/cjson.h"
#include "json/writer.h"

/* GitHub advises a minute's allowance for drift, and takes no expiry over ten minutes ahead. */
enum {
    BEFORE_S = 60,
    AFTER_S = 5 * 60,
};

/* A session's value may be OWNER/NAME, where the policy fixes the owner. GitHub takes the name. */
static void write_repositories(struct json_writer *json, const struct issuer *issuer,
                               const struct session_values *session)
{
    json_begin_array(json, "repositories");
    FOR_EACH (repository, issuer->repositories) {
        AUTO_FREE char *filled = session_describe(*repository, session);
        const char *slash = strrchr(filled, '/');

        json_write_string(json, NULL, slash ? slash + 1 : filled);
    }
    json_end_array(json);
}

static void write_limits(struct buf *out, const struct issuer *issuer,
                         const struct session_values *session)
{
    struct json_writer json = {.out = out};

    json_begin_object(&json, NULL);
    if (issuer->repositories.count)
        write_repositories(&json, issuer, session);
    if (issuer->permissions.count) {
        json_begin_object(&json, "permissions");
        FOR_EACH (pair, issuer->permissions) {
            struct slice level = slice_of(*pair), name;

            slice_split(&level, '=', &name);
            json_write_name(&json, name);
            json_write_text(&json, NULL, level);
        }
        json_end_object(&json);
    }
    json_end_object(&json);
}

static bool post_as_app(const struct fetch *fetch, void *key, time_t now,
                        struct http_post_reply *reply, struct error *error)
{
    const struct issuer *issuer = &fetch->binding->credential->issuer;
    AUTO_SECRET_JSON cJSON *claims = json_new_object();
    AUTO_BUF struct buf body = {0}, authorization = {0};
    uint64_t app_id;

    json_set_number(claims, "iat", (double)(now - BEFORE_S));
    json_set_number(claims, "exp", (double)(now + AFTER_S));
    if (slice_to_number(slice_of(issuer->client_id), INT32_MAX, &app_id))
        json_set_number(claims, "iss", (double)app_id);
    else
        json_set_text(claims, "iss", issuer->client_id);
    write_limits(&body, issuer, &fetch->session);
    buf_add(&authorization, S("Bearer "));
    return jwt_sign(&authorization, key, NULL, claims, error) &&
           http_post(fetch,
                     &(struct http_post){
                         .url = &issuer->url,
                         .content_type = "application/json",
                         .body = buf_string(&body),
                         .authorization = buf_string(&authorization),
                         .accept = "application/vnd.github+json",
                     },
                     reply, error);
}

bool mint_github_app(const struct fetch *fetch, struct lease *lease, struct error *error)
{
    static const char origin[] = "the token in GitHub's answer";
    AUTO_READING struct source_reading reading = {0};
    AUTO_REPLY struct http_post_reply reply = {0};
    AUTO_JWT_KEY EVP_PKEY *key = NULL;

    if (!fetch_root(fetch, &fetch->binding->root, &reading, error) ||
        !(key = jwt_key_parse(buf_slice(&reading.text.buf), reading.origin, error)) ||
        !mint_call_signed(fetch, post_as_app, key, &reply, error))
        return false;
    if (reply.status / 100 != 2) {
        error_set(error, "%s answered %u",
                  fetch->binding->credential->issuer.url.endpoint.host.text, reply.status);
        return mint_quote(error, json_text(reply.json, "message"));
    }
    lease->secret = secret_parse(slice_of(json_text(reply.json, "token")), origin, error);
    return lease->secret && lease_read_expiry(lease, reply.json, reply.date, origin, error);
}
