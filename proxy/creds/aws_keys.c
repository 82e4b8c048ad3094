#include "creds/aws_keys.h"

#include "base/path.h"
#include "http/message.h"
#include "redact/settings_file.h"
#include "json/cjson.h"

/* The names that one kind of source gives to the key id, the secret key and the session token. */
struct parts {
    const char *key_id, *secret, *session_token;
};

static const struct parts variables = {AWS_KEY_ID_VARIABLE, "AWS_SECRET_ACCESS_KEY",
                                       "AWS_SESSION_TOKEN"};
static const struct parts members = {"AccessKeyId", "SecretAccessKey", "SessionToken"};

/* From `json`, or without it from the environment. `*part` stays NULL if it is not there. */
static bool read_part(const cJSON *json, const char *name, const char *origin, struct secret **part,
                      struct error *error)
{
    struct slice text =
        slice_of(json ? cJSON_GetStringValue(json_member(json, name)) : getenv(name));
    AUTO_FREE char *where =
        json ? mem_format("'%s' in %s", name, origin) : mem_format("the variable %s", name);

    /* An env file that was saved with CRLF. */
    while (slice_ends(text, S("\r")) || slice_ends(text, S("\n")))
        text.len--;
    text = slice_trim(text);
    if (text.len == 0) {
        error_set(error, "%s is missing or empty", where);
        return true;
    }
    return (*part = secret_parse(text, where, error)) != NULL;
}

static bool read_parts(const cJSON *json, const char *origin, struct lease *lease,
                       struct error *error)
{
    const struct parts *names = json ? &members : &variables;

    return read_part(json, names->key_id, origin, &lease->key_id, error) && lease->key_id &&
           read_part(json, names->secret, origin, &lease->secret, error) && lease->secret &&
           read_part(json, names->session_token, origin, &lease->session_token, error);
}

/* `*part` stays NULL if the file does not give it. */
static bool read_dotenv_part(const struct source_reading *reading, const char *name,
                             struct secret **part, struct error *error)
{
    CLEANUP(secret_text_wipe) struct secret_text text = {0};
    AUTO_FREE char *where = mem_format("%s in the file %s", name, reading->source->name);

    if (!settings_file_find(buf_slice(&reading->file.buf), slice_of(name), &text.buf) ||
        buf_len(&text.buf) == 0) {
        error_set(error, "%s is missing or empty", where);
        return true;
    }
    return (*part = secret_parse(buf_slice(&text.buf), where, error)) != NULL;
}

/* A confined tenant's variables are files in one folder. `*part` stays NULL if this one is absent.
 */
static bool read_beside(const struct source_reading *reading, const char *name,
                        struct secret **part, struct error *error)
{
    AUTO_FREE char *folder = path_parent(reading->source->name);
    AUTO_FREE char *path = mem_format("%s/%s", folder, name);
    struct secret_source beside = *reading->source;

    beside.name = path;
    return source_take_secret(&beside, reading->inputs, part, error);
}

bool aws_keys_read(const struct secret_source *source, const struct source_reading *reading,
                   struct lease *lease, struct error *error)
{
    if (source->kind == SOURCE_ENV && aws_keys_are_in(slice_of(source->name)))
        return read_parts(NULL, NULL, lease, error);
    if (source->kind == SOURCE_FILE && source->is_confined && !source_is_per_session(source) &&
        strcmp(path_name(source->name), variables.key_id) == 0)
        return read_beside(reading, variables.key_id, &lease->key_id, error) && lease->key_id &&
               read_beside(reading, variables.secret, &lease->secret, error) && lease->secret &&
               read_beside(reading, variables.session_token, &lease->session_token, error);
    if (source->kind == SOURCE_DOTENV)
        return read_dotenv_part(reading, source->key, &lease->key_id, error) && lease->key_id &&
               read_dotenv_part(reading, variables.secret, &lease->secret, error) &&
               lease->secret &&
               read_dotenv_part(reading, variables.session_token, &lease->session_token, error);

    struct slice text = buf_slice(&reading->text.buf);
    AUTO_SECRET_JSON cJSON *json = json_parse_object(text);

    if (!json)
        return error_set(error,
                         "%s is not the JSON of a credential_process; for a profile, write "
                         "{command: [aws, configure, export-credentials, --profile, NAME]}",
                         reading->origin);

    /* As `aws sts assume-role` prints them. */
    const cJSON *inner = json_member(json, "Credentials");
    const cJSON *keys = cJSON_IsObject(inner) ? inner : json;

    return read_parts(keys, reading->origin, lease, error) &&
           lease_read_expiry(lease, keys, time(NULL), reading->origin, error);
}

bool aws_keys_admit(UNUSED const struct credential *credential,
                    const struct source_reading *reading, struct lease *lease,
                    UNUSED struct secret **root, struct error *error)
{
    return aws_keys_read(reading->source, reading, lease, error);
}

bool aws_keys_are_in(struct slice variable)
{
    return http_list_contains(S(AWS_KEY_ID_VARIABLE ",AWS_SECRET_ACCESS_KEY,AWS_SESSION_TOKEN,"
                                                    "AWS_SECURITY_TOKEN,AWS_CREDENTIAL_EXPIRATION"),
                              variable);
}
