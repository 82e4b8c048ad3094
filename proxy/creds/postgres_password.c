#include "creds/postgres_password.h"

#include "base/encode.h"
#include "creds/swap_match.h"
#include "policy/session_reference.h"
#include "redact/secret_names.h"
#include "redact/url_parts.h"
#include "redact/variables.h"

/* Reading the source. */

static bool take_url(struct slice *text, struct url_parts *url)
{
    return url_take(text, url) && name_is_in("postgres* jdbc:postgres*", url->scheme);
}

/* After a later '@', what was taken for the host might be a part of the password. */
static bool is_unambiguous(const struct url_parts *url)
{
    return url->password.len && !slice_contains(url->host, S("@")) &&
           !slice_contains(url->path, S("@")) && !slice_contains(url->query, S("@"));
}

bool postgres_password_extract(struct lease *lease, const char *origin, struct error *error)
{
    CLEANUP(secret_text_wipe) struct secret_text whole = {0}, password = {0};
    struct url_parts url;

    secret_text_add_secret(&whole, lease->secret);

    struct slice rest = buf_slice(&whole.buf);

    if (!take_url(&rest, &url))
        return true;
    secret_free(STEAL(lease->secret));
    secret_text_reserve(&password, url.password.len + 1);
    if (rest.len || !is_unambiguous(&url) || !decode_percent(&password.buf, url.password))
        return error_set(error,
                         "%s is a URL, but not of the form postgres://USER:PASSWORD@HOST/DATABASE; "
                         "write any punctuation in the password as %%XX",
                         origin);
    lease->secret = secret_parse(buf_slice(&password.buf), origin, error);
    return lease->secret != NULL;
}

/* These say how to log in to the real server, and would fail against keymoat. */
static bool stays_outside(struct slice parameter)
{
    struct slice name;

    slice_split(&parameter, '=', &name);
    return name_is_in("password passfile channel_binding require_auth sslcert sslcrl* sslkey "
                      "sslpassword sslrootcert",
                      name) ||
           variable_looks_secret(name, parameter);
}

char *postgres_url_without_password(struct slice text)
{
    AUTO_BUF struct buf out = {0};
    struct url_parts url;
    char separator = '?';

    if (!take_url(&text, &url))
        return NULL;
    buf_format(&out, "%.*s://", SLICE_ARG(url.scheme));
    for (struct slice part; url.user.len; buf_add(&out, url.user.len ? S("%40") : S(""))) {
        slice_split(&url.user, '@', &part);
        buf_add(&out, part);
    }
    buf_format(&out, ":@%.*s/%.*s", SLICE_ARG(url.host), SLICE_ARG(url.path));
    for (struct slice parameter; url.query.len;) {
        slice_split(&url.query, '&', &parameter);
        if (stays_outside(parameter))
            continue;
        buf_format(&out, "%c%.*s", separator, SLICE_ARG(parameter));
        separator = '&';
    }
    return slice_dup(buf_slice(&out));
}

/* Judging a login. */

/* A server cuts a long name short, and could so take one session's name for another's. */
static bool is_named(const char *asked, const char *permitted, const struct session_values *session)
{
    AUTO_BUF struct buf name = {0};

    return session_fill_in(&name, slice_of(permitted), session, NULL) &&
           buf_len(&name) <= POSTGRES_NAME_MAX && slice_equal(buf_slice(&name), slice_of(asked));
}

static void choose(struct swap_plan *plan, const struct binding *binding, const char *objection)
{
    plan->credential = binding->credential;
    plan->service = binding->service;
    plan->detail = objection;
    plan->refusal = objection ? REASON_LOGIN_NOT_ALLOWED : REASON_NONE;
    plan->used[0] = binding;
    plan->used_count = objection ? 0 : 1;
}

struct swap_plan postgres_password_plan(const struct keyring *keyring,
                                        const struct verdict *verdict,
                                        const struct endpoint *endpoint,
                                        const struct session_values *session,
                                        const struct postgres_request *request)
{
    struct swap_plan plan = {.refusal = REASON_LOGIN_NOT_ALLOWED,
                             .detail = "the service's credential has no secret",
                             .keyring = keyring,
                             .allowing = verdict->allowing,
                             .endpoint = *endpoint};

    FOR_EACH (binding, keyring->bindings) {
        const struct credential *credential = binding->credential;

        if (credential->type != CREDENTIAL_POSTGRES || !may_go(&plan, binding))
            continue;

        bool is_asked_for = is_named(request->user, credential->user, session) &&
                            is_named(request->database, credential->database, session);

        if (is_asked_for && is_placeholder(slice_of(request->password), binding)) {
            choose(&plan, binding, NULL);
            break;
        }
        if (is_asked_for)
            choose(&plan, binding, "the password must be the placeholder from that variable");
        else if (!plan.credential)
            choose(&plan, binding,
                   "connect with those, or add a credential with another 'user' and 'database'");
    }
    return plan;
}

bool postgres_password_take(const struct swap_plan *plan, const struct verified_peer *peer,
                            struct secret_text *password)
{
    if (!plan->used_count || !endpoint_equal(verified_peer_endpoint(peer), &plan->endpoint))
        return false;

    const struct secret *secret = binding_lease(plan->keyring, plan->used[0])->secret;

    if (secret)
        secret_text_add_secret(password, secret);
    return secret != NULL;
}
