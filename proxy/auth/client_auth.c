#include "auth/client_auth.h"

#include "base/encode.h"

bool client_auth_read(const char *identity_folder, struct inputs *inputs, struct buf *packed,
                      struct error *error)
{
    AUTO_FREE char *key = mem_format("%s/" TOKEN_KEY_FILE, identity_folder);
    AUTO_FREE char *revoked = mem_format("%s/" REVOKED_FILE, identity_folder);
    CLEANUP(client_auth_clear) struct client_auth auth = {0};

    if (!keyfile_create(key, error) || !token_keys_read(inputs, key, &auth.keys, error) ||
        !revoked_file_read(&auth.revoked, revoked, inputs, error))
        return false;
    revoked_file_pack(packed, &auth.revoked);
    PACK_VALUE(packed, auth.keys);
    return true;
}

bool client_auth_unpack(struct client_auth *auth, struct slice packed)
{
    struct unpacker in = {.rest = packed};

    revoked_file_clear(&auth->revoked);
    auth->demands_tokens = true;
    revoked_file_unpack(&in, &auth->revoked);
    UNPACK_VALUE(&in, auth->keys);
    if (!unpack_expect(&in, auth->keys.count <= TOKEN_KEYS_MAX))
        return false;
    for (size_t i = 0; i < auth->keys.count; i++)
        auth->key_hashes[i] =
            slice_hash((struct slice){auth->keys.items[i].hex, sizeof(struct keyfile)});
    return unpack_is_whole(&in);
}

void client_auth_clear(struct client_auth *auth)
{
    token_keys_wipe(&auth->keys);
    admit_clear(&auth->admit);
    revoked_file_clear(&auth->revoked);
    *auth = (struct client_auth){0};
}

/* Bearer, or Basic with the token as either field: clients differ in what a URL may leave out. */
static struct slice find_token(struct slice credentials, struct buf *decoded)
{
    struct slice scheme, user;

    slice_split(&credentials, ' ', &scheme);
    credentials = slice_trim(credentials);
    if (slice_equal_nocase(scheme, S("Bearer")))
        return credentials;
    if (!slice_equal_nocase(scheme, S("Basic")) || !decode_base64(decoded, credentials))
        return S("");
    credentials = buf_slice(decoded);
    slice_split(&credentials, ':', &user);
    return credentials.len ? credentials : user;
}

/* `voucher` is set to what must stay in force for the token to be good. */
static const char *verify(struct client_auth *auth, struct slice text, bool may_check,
                          struct token *token, uint64_t *voucher)
{
    if (jws_resembles(text))
        return admit_verify(&auth->admit, text, may_check, token, voucher);
    for (size_t i = 0; i < auth->keys.count; i++) {
        *voucher = auth->key_hashes[i];
        if (token_verify(text, &auth->keys.items[i], token))
            return NULL;
    }
    return token_parse(text, token) ? "what it sent was not signed by this gateway; make it with "
                                      "the gateway's --identity"
                                    : "what it sent is not a whole token or JWT";
}

static bool vouches(const struct client_auth *auth, uint64_t voucher)
{
    for (size_t i = 0; i < auth->keys.count; i++)
        if (voucher == auth->key_hashes[i])
            return true;
    return admit_vouches(&auth->admit, voucher);
}

const char *client_auth_identify(struct client_auth *auth, struct slice credentials, bool may_check,
                                 struct client_info *caller)
{
    CLEANUP(buf_wipe) struct buf decoded = {0};
    struct token token;

    if (!auth->demands_tokens)
        return NULL;
    if (!credentials.len)
        return "it sent none";

    const char *objection =
        verify(auth, find_token(credentials, &decoded), may_check, &token, &caller->pass.voucher);

    if (objection)
        return objection;
    memcpy(caller->policy, token.policy, sizeof(caller->policy));
    memcpy(caller->client, token.client, sizeof(caller->client));
    memcpy(caller->pass.id, token.id, sizeof(caller->pass.id));
    memcpy(caller->pass.issuer, token.issuer, sizeof(caller->pass.issuer));
    caller->session = token.session;
    caller->pass.expiry = token.expiry;
    return client_auth_refusal(auth, caller);
}

const char *client_auth_refusal(const struct client_auth *auth, const struct client_info *caller)
{
    if (!auth->demands_tokens)
        return NULL;
    if (time(NULL) >= caller->pass.expiry)
        return "its token has expired";
    if (!vouches(auth, caller->pass.voucher) || revoked_file_covers(&auth->revoked, caller) ||
        revocations_cover(auth->revocations, caller, time(NULL)))
        return "its token has been revoked";
    return NULL;
}
