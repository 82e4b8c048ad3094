#include "mint/fetch.h"

#include "audit/record.h"
#include "base/bounds.h"
#include "base/escape.h"
#include "creds/binding.h"
#include "creds/kind.h"
#include "creds/session_file.h"
#include "ipc/monitor_call.h"
#include "mint/mint.h"

static bool read_source(const struct fetch *fetch, const struct secret_source *source,
                        struct source_reading *reading, struct error *error)
{
    uint64_t timeout_ms = fetch->binding->credential->timeout_ms;

    return source_read(source, timeout_ms ? timeout_ms : HELPER_MS, fetch->asker, reading, error);
}

bool fetch_root(const struct fetch *fetch, const struct root *root, struct source_reading *reading,
                struct error *error)
{
    if (root->is_followed)
        return read_source(fetch, root->source, reading, error);
    reading->origin = source_describe(root->source);
    secret_text_add_secret(&reading->text, root->secret);
    return true;
}

bool fetch_record(const struct fetch *fetch, const char *event, const char *detail,
                  struct error *error)
{
    audit_record_secret(fetch->log, &(struct audit_secret){
                                        .event = event,
                                        .service = fetch->binding->service->name,
                                        .credential = fetch->binding->credential->name,
                                        .detail = detail,
                                    });
    return audit_log_flush(fetch->log, error);
}

static bool make_lease(const struct fetch *fetch, struct lease *lease, struct error *error)
{
    static minter *const minters[CREDENTIAL_TYPE_COUNT] = {
        [CREDENTIAL_OAUTH2] = mint_oauth2,
        [CREDENTIAL_GOOGLE] = mint_google,
        [CREDENTIAL_GITHUB_APP] = mint_github_app,
        [CREDENTIAL_LOGIN] = mint_login,
    };
    const struct binding *binding = fetch->binding;
    AUTO_READING struct source_reading reading = {0};

    if (minters[binding->credential->type])
        return minters[binding->credential->type](fetch, lease, error);

    bool is_read = source_is_per_session(binding->source)
                       ? session_file_read(binding->source, &fetch->session, fetch->inotify,
                                           &lease->watch, &reading, error)
                       : read_source(fetch, binding->source, &reading, error);

    if (!is_read ||
        !credential_kind(binding->credential)->read(binding->source, &reading, lease, error))
        return false;
    if (source_is_file(binding->source))
        lease_limit(lease, lease->watch ? SESSION_FILE_FRESH_MS : SECRET_FILE_FRESH_MS);
    return true;
}

void fetch_answer(const struct fetch *fetch)
{
    CLEANUP(secret_text_wipe) struct secret_text answer = {0};
    AUTO_LEASE struct lease lease = {0};
    struct error error;
    bool granted = make_lease(fetch, &lease, &error);

    lease_limit(&lease, fetch->binding->credential->ttl_ms);
    if (granted)
        lease_pack(&lease, &answer);
    else
        escape_printable(&answer.buf, slice_of(error.text));
    if (granted && lease.watch)
        monitor_call_grant_descriptor(fetch->asker, buf_slice(&answer.buf), fetch->inotify);
    else
        monitor_call_answer(fetch->asker, granted, buf_slice(&answer.buf));
}
