#include "creds/lease.h"

#include "base/bounds.h"
#include "base/date.h"
#include "json/cjson.h"

void lease_clear(struct lease *lease)
{
    secret_free(lease->secret);
    secret_free(lease->key_id);
    secret_free(lease->session_token);
    *lease = (struct lease){0};
}

static struct secret *copy_of(const struct secret *secret)
{
    CLEANUP(secret_text_wipe) struct secret_text text = {0};

    if (!secret)
        return NULL;
    secret_text_add_secret(&text, secret);
    return secret_new(buf_slice(&text.buf));
}

void lease_copy(struct lease *lease, const struct lease *other)
{
    *lease = (struct lease){.secret = copy_of(other->secret),
                            .key_id = copy_of(other->key_id),
                            .session_token = copy_of(other->session_token)};
}

bool lease_has_same_secret(const struct lease *a, const struct lease *b)
{
    return a->secret && b->secret && secret_equal(a->secret, b->secret);
}

void lease_limit(struct lease *lease, uint64_t milliseconds)
{
    if (milliseconds && (lease->lifetime_ms == 0 || milliseconds < lease->lifetime_ms))
        lease->lifetime_ms = milliseconds;
}

/* The first of `names` that is there, and not null. */
static const cJSON *find_any(const cJSON *object, const char *const *names)
{
    for (; *names; names++)
        if (json_member(object, *names) && !cJSON_IsNull(json_member(object, *names)))
            return json_member(object, *names);
    return NULL;
}

/* Some servers put their numbers in quotes. */
static bool read_number(const cJSON *value, double *number)
{
    uint64_t digits = 0;
    bool is_quoted = slice_to_number(slice_of(cJSON_GetStringValue(value)), INT64_MAX, &digits);

    *number = is_quoted ? (double)digits : cJSON_GetNumberValue(value);
    return is_quoted || cJSON_IsNumber(value);
}

/* A date, or seconds since 1970; or milliseconds, if as seconds it would be thousands of years. */
static bool read_moment(const cJSON *value, double *seconds)
{
    time_t date;

    if (read_number(value, seconds))
        *seconds /= *seconds > 1e11 ? 1000 : 1;
    else if (date_parse(slice_of(cJSON_GetStringValue(value)), &date))
        *seconds = (double)date;
    else
        return false;
    return true;
}

bool lease_read_expiry(struct lease *lease, const cJSON *object, time_t now, const char *origin,
                       struct error *error)
{
    static const char *const spans[] = {"expires_in", "expiresIn", NULL};
    static const char *const moments[] = {
        "expires_at", "expiresAt",    "expires_on",          "expiry", "expires", "expiration",
        "Expiration", "token_expiry", "expirationTimestamp", NULL,
    };
    const cJSON *span = find_any(object, spans), *value = span ? span : find_any(object, moments);
    double seconds;

    if (!value)
        return true;
    if (!(span ? read_number : read_moment)(value, &seconds))
        return error_set(error, "in %s, '%s' is not %s", origin, value->string,
                         span ? "a number" : "a date such as 2030-01-02T03:04:05Z");
    seconds -= span ? 0 : (double)now;
    if (!(seconds >= 0.001))
        return error_set(
            error, "%s holds a secret that has expired; is this machine's clock right?", origin);
    lease_limit(lease, (uint64_t)(1000 * (seconds < LEASE_MAX_S ? seconds : LEASE_MAX_S)));
    return true;
}

static bool read_json(struct lease *lease, const cJSON *json, const char *origin,
                      struct error *error)
{
    static const char *const tokens[] = {"token",  "access_token", "accessToken",
                                         "secret", "value",        NULL};
    const cJSON *object = json;

    /* Kubernetes' credential plug-ins, and gcloud's config-helper. */
    for (const char *const *name = (const char *const[]){"status", "credential", NULL}; *name;
         name++)
        if (cJSON_IsObject(json_member(json, *name)))
            object = json_member(json, *name);

    struct slice token = slice_of(cJSON_GetStringValue(find_any(object, tokens)));

    if (token.len == 0)
        return error_set(error, "%s is JSON with no 'token' or 'access_token'", origin);
    return (lease->secret = secret_parse(token, origin, error)) &&
           lease_read_expiry(lease, object, time(NULL), origin, error);
}

bool lease_read_output(struct lease *lease, const struct source_reading *output,
                       struct error *error)
{
    struct slice text = buf_slice(&output->text.buf);

    if (!slice_starts(text, S("{")))
        return (lease->secret = secret_parse(text, output->origin, error)) != NULL;

    AUTO_SECRET_JSON cJSON *json = json_parse_object(text);

    return json ? read_json(lease, json, output->origin, error)
                : error_set(error, "%s begins as JSON, but is not valid", output->origin);
}

/* Lines: the lifetime, each secret, which can hold no line break, and any watch. */
void lease_pack(const struct lease *lease, struct secret_text *out)
{
    const struct secret *parts[] = {lease->secret, lease->key_id, lease->session_token};
    AUTO_BUF struct buf lifetime = {0};

    buf_add_number(&lifetime, lease->lifetime_ms);
    secret_text_add(out, buf_slice(&lifetime));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        secret_text_add(out, S("\n"));
        if (parts[i])
            secret_text_add_secret(out, parts[i]);
    }
    if (lease->watch) {
        AUTO_FREE char *watch = mem_format("\n%u", lease->watch);

        secret_text_add(out, slice_of(watch));
    }
}

bool lease_unpack(struct lease *lease, struct slice packed)
{
    struct secret **parts[] = {&lease->secret, &lease->key_id, &lease->session_token};
    struct slice line;
    uint64_t watch;

    slice_split(&packed, '\n', &line);
    if (!slice_to_number(line, UINT64_MAX / 2000, &lease->lifetime_ms))
        return false;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        slice_split(&packed, '\n', &line);
        if (line.len)
            *parts[i] = secret_new(line);
    }
    lease->watch = slice_to_number(packed, SESSION_WATCHES_MAX, &watch) ? (unsigned)watch : 0;
    return lease->secret != NULL;
}
