#include "creds/kind.h"

#include "creds/aws_keys.h"
#include "creds/mint_key.h"
#include "creds/postgres_password.h"

static bool token_admit(UNUSED const struct credential *credential,
                        const struct source_reading *reading, struct lease *lease,
                        UNUSED struct secret **root, struct error *error)
{
    lease->secret = secret_parse(buf_slice(&reading->text.buf), reading->origin, error);
    return lease->secret != NULL;
}

static bool token_read(const struct secret_source *source, const struct source_reading *reading,
                       struct lease *lease, struct error *error)
{
    return source->kind == SOURCE_COMMAND ? lease_read_output(lease, reading, error)
                                          : token_admit(NULL, reading, lease, NULL, error);
}

static bool postgres_read_source(const struct secret_source *source,
                                 const struct source_reading *reading, struct lease *lease,
                                 struct error *error)
{
    return token_read(source, reading, lease, error) &&
           postgres_password_extract(lease, reading->origin, error);
}

static bool postgres_admit(UNUSED const struct credential *credential,
                           const struct source_reading *reading, struct lease *lease,
                           UNUSED struct secret **root, struct error *error)
{
    return postgres_read_source(reading->source, reading, lease, error);
}

const struct credential_kind *credential_kind(const struct credential *credential)
{
    static const struct credential_kind kinds[CREDENTIAL_TYPE_COUNT] = {
        [CREDENTIAL_TOKEN] = {token_admit, token_read},
        [CREDENTIAL_AWS] = {aws_keys_admit, aws_keys_read},
        [CREDENTIAL_OAUTH2] = {mint_key_check_oauth2, NULL},
        [CREDENTIAL_GOOGLE] = {mint_key_check_google, NULL},
        [CREDENTIAL_GITHUB_APP] = {mint_key_check_github_app, NULL},
        [CREDENTIAL_POSTGRES] = {postgres_admit, postgres_read_source},
    };

    return &kinds[credential->type];
}
