#include "postgres/startup.h"

#include "base/mem.h"
#include "redact/secret_names.h"

/* A pooler that serves many customers may choose among them by a parameter, and would then take the
 * login to a stranger's server. So only these pass. SET changes any other after the login. */
static const char known_settings[] =
    "application_name fallback_application_name bytea_output client_encoding client_min_messages "
    "datestyle default_transaction_deferrable default_transaction_isolation "
    "default_transaction_read_only extra_float_digits geqo idle_in_transaction_session_timeout "
    "idle_session_timeout intervalstyle jit lc_messages lc_monetary lc_numeric lc_time "
    "lock_timeout role search_path "
    "standard_conforming_strings statement_timeout timezone transaction_timeout work_mem";

/* A backslash keeps a space within the word. */
static struct slice take_word(struct slice *rest)
{
    size_t len = 0;

    while (slice_skip(rest, S(" ")))
        continue;
    while (len < rest->len && rest->ptr[len] != ' ')
        len += rest->ptr[len] == '\\' ? 2 : 1;
    return slice_take(rest, len);
}

/* Each must be `-c NAME=VALUE` or `--NAME=VALUE`. Readers differ on where a word ends, so no value
 * may hold what could be another setting. */
static bool are_known_options(struct slice options)
{
    for (struct slice word, name; (word = take_word(&options)).len;) {
        if (slice_equal(word, S("-c")))
            word = take_word(&options);
        else if (!slice_skip(&word, S("-c")) && !slice_skip(&word, S("--")))
            return false;
        if (!slice_split(&word, '=', &name) || !name_is_in(known_settings, name) ||
            slice_contains(word, S("=")))
            return false;
    }
    return true;
}

static const char *objection_to(struct slice name, struct slice value)
{
    if (slice_equal(name, S("replication")))
        return name_is_in("false off no 0", value) ? NULL : "replication is not carried";
    if (slice_equal(name, S("options")) ? are_known_options(value)
                                        : name_is_in(known_settings, name))
        return NULL;
    return "its startup parameters or 'options' have a setting that keymoat does not pass on; use "
           "SET after the login";
}

static bool set_once(char **slot, struct slice value)
{
    if (*slot)
        return false;
    *slot = slice_dup(value);
    return true;
}

static bool add_parameter(struct postgres_request *request, struct slice name, struct slice value)
{
    if (slice_equal(name, S("user")))
        return set_once(&request->user, value);
    if (slice_equal(name, S("database")))
        return set_once(&request->database, value);
    if (slice_starts(name, S("_pq_."))) {
        postgres_add_string(&request->extensions, name);
        request->extension_count++;
        return true;
    }
    if (!request->objection)
        request->objection = objection_to(name, value);
    postgres_add_string(&request->settings, name);
    postgres_add_string(&request->settings, value);
    return true;
}

bool postgres_startup_read(struct postgres_request *request, struct slice parameters)
{
    for (struct slice name, value; !slice_equal(parameters, S("\0"));)
        if (!postgres_take_string(&parameters, &name) || name.len == 0 ||
            !postgres_take_string(&parameters, &value) || !add_parameter(request, name, value))
            return false;
    if (!request->user)
        return false;
    if (!request->database || !*request->database) {
        free(request->database);
        request->database = mem_strdup(request->user);
    }
    return true;
}

void postgres_startup_decline_extensions(struct buf *out, const struct postgres_request *request)
{
    AUTO_BUF struct buf names = {0};

    postgres_add_number(&names, request->extension_count);
    buf_add(&names, buf_slice(&request->extensions));
    postgres_write_numbered(out, POSTGRES_NEGOTIATE_VERSION, POSTGRES_VERSION_3_0,
                            buf_slice(&names));
}

void postgres_startup_write(struct buf *out, const struct postgres_request *request)
{
    AUTO_BUF struct buf parameters = {0};

    postgres_add_string(&parameters, S("user"));
    postgres_add_string(&parameters, slice_of(request->user));
    postgres_add_string(&parameters, S("database"));
    postgres_add_string(&parameters, slice_of(request->database));
    postgres_add_string(&parameters, buf_slice(&request->settings));
    postgres_write_numbered(out, POSTGRES_UNTYPED, POSTGRES_VERSION_3_0, buf_slice(&parameters));
}

void postgres_request_free(struct postgres_request *request)
{
    free(request->user);
    free(request->database);
    free(request->password);
    buf_free(&request->settings);
    buf_free(&request->extensions);
    *request = (struct postgres_request){0};
}
